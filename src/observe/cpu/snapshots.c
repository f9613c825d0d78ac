#include "observe/cpu/snapshots.h"

#include "base/clock.h"
#include "base/memory.h"
#include "observe/bpf_log.h"
#include "observe/cpu/bpf/snapshot.h"
#include "observe/python/walker.h"
#include "proc/descriptors.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdlib.h>

/* One interrupt takes both a snapshot and its sample. A thread's next sample is 500 µs away at least. */
#define SAME_INTERRUPT_NS (240 * MICROSECOND_NS)
/* The oldest make way: their samples were lost. */
#define MAX_WAITING 256

static const unsigned char program_image[] = {
#include "snapshot.bpf.inc"
};

struct snapshots {
    struct python_sampler *sampler;
    struct bpf_object *object;
    struct ring_buffer *ring;
    uint64_t links_made, arrivals;
    struct snapshot *waiting[MAX_WAITING]; /* each as long as its frames; or NULL */
    struct python_raw_frame raw[SNAPSHOT_MAX_FRAMES];
};

static int keep_snapshot(void *context, void *data, size_t size) {
    struct snapshots *snapshots = context;
    struct snapshot **slot = &snapshots->waiting[snapshots->arrivals++ % MAX_WAITING];
    size =
        offsetof(struct snapshot, frames) + ((struct snapshot *)data)->depth * sizeof(struct snapshot_frame);
    *slot = memcpy(must_resize(*slot, size, 1), data, size);
    return 0;
}

static int load(struct snapshots *snapshots) {
    bpf_log_quiet();
    const struct python_layout *python = python_sampler_layout(snapshots->sampler);
    const struct python_offsets *at = &python->at;
    struct snapshot_layout layout = {
        at->thread_frame,   at->thread_pthread, python->has_cframe,       at->cframe_frame,
        python->frame_size, at->frame_caller,   at->frame_code,           at->frame_instruction,
        at->frame_state,    at->frame_is_entry, at->frame_bytecode_index,
    };
    struct bpf_object *object = snapshots->object =
        bpf_object__open_mem(program_image, sizeof program_image, NULL);
    if (!object ||
        bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &layout, sizeof layout) ||
        bpf_object__load(object) < 0)
        return -1;
    snapshots->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "snapshots"), keep_snapshot,
                                       snapshots, NULL);
    return snapshots->ring ? 0 : -1;
}

struct snapshots *snapshots_open(struct python_sampler *sampler, struct error *err) {
    struct snapshots *snapshots = must_calloc(1, sizeof *snapshots);
    snapshots->sampler = sampler;
    if (load(snapshots) == 0)
        return snapshots;
    error_set(err, "only the outer Python frames of running threads are merged, because %s",
              errno == EPERM ? "eBPF is not allowed; run gputap as root, or with CAP_BPF and CAP_PERFMON"
                             : "the kernel refused an eBPF program; it needs Linux 5.15 or later");
    snapshots_close(snapshots);
    return NULL;
}

void snapshots_close(struct snapshots *snapshots) {
    if (!snapshots)
        return;
    for (size_t i = 0; i < MAX_WAITING; i++)
        free(snapshots->waiting[i]);
    ring_buffer__free(snapshots->ring);
    bpf_object__close(snapshots->object);
    free(snapshots);
}

void snapshots_link(struct snapshots *snapshots, int event_fd, const struct python_thread_state *state,
                    struct snapshot_link *link) {
    snapshots_unlink(link);
    uint64_t cookie = ++snapshots->links_made << SNAPSHOT_ADDRESS_BITS | state->address;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int program_fd = bpf_program__fd(bpf_object__next_program(snapshots->object, NULL));
    int fd = descriptor_keep(bpf_link_create(program_fd, event_fd, BPF_PERF_EVENT, &options));
    if (fd >= 0)
        *link = (struct snapshot_link){fd, cookie, *state};
}

void snapshots_unlink(struct snapshot_link *link) {
    if (link->cookie)
        close(link->fd);
    *link = (struct snapshot_link){0};
}

static bool name_frames(struct snapshots *snapshots, const struct snapshot *snapshot,
                        struct python_frames *frames) {
    const struct python_layout *layout = python_sampler_layout(snapshots->sampler);
    size_t count = 0;
    uint32_t evaluation = 0;
    for (const struct snapshot_frame *frame = snapshot->frames; frame < snapshot->frames + snapshot->depth;
         frame++) {
        if (layout->has_shims && frame->state >= PYTHON_OWNER_FIRST_SHIM) {
            evaluation++;
            continue;
        }
        snapshots->raw[count++] = (struct python_raw_frame){
            .code = frame->code & ~PYTHON_CODE_TAG_BITS,
            .instruction =
                layout->has_frame_objects ? (uint64_t)(int32_t)frame->instruction : frame->instruction,
            .bytecode_index = layout->at.frame_bytecode_index ? frame->bytecode_index : 0,
            .evaluation = evaluation,
        };
        evaluation += layout->has_frame_objects || (layout->at.frame_is_entry && frame->is_entry);
    }
    bool is_named = python_sampler_name_frames(snapshots->sampler, snapshots->raw, count, frames);
    frames->is_cut = snapshot->end == SNAPSHOT_CUT;
    return is_named;
}

bool snapshots_take(struct snapshots *snapshots, const struct snapshot_link *link, int64_t time_ns,
                    struct python_frames *frames) {
    if (!link->cookie)
        return false;
    ring_buffer__consume(snapshots->ring);
    for (uint64_t age = 1; age <= MAX_WAITING; age++) {
        const struct snapshot *snapshot = snapshots->waiting[(snapshots->arrivals - age) % MAX_WAITING];
        if (snapshot && snapshot->cookie == link->cookie &&
            llabs((int64_t)snapshot->time_ns - time_ns) < SAME_INTERRUPT_NS)
            return snapshot->end != SNAPSHOT_BROKEN && snapshot->pthread == link->state.pthread &&
                   name_frames(snapshots, snapshot, frames);
    }
    return false;
}
