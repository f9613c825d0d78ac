/* Runs in the interrupt that takes a sample of a thread, and copies that thread's Python frames. It hangs on
 * the thread's own perf event, so it never runs for another. */

#include "observe/cpu/bpf/snapshot.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel lends its readers of user memory only to programs that allow the GPL. */
char snapshot_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct snapshot_layout layout;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 512 << 10);
} snapshots SEC(".maps");

#define FIELD(type, copy, offset) \
    (*(type *)((copy) + (layout.offset & (SNAPSHOT_FRAME_BYTES - sizeof(type)))))

static __always_inline long read_word(__u64 address, __u64 *word) {
    return bpf_probe_read_user(word, sizeof *word, (void *)address);
}

static __always_inline enum snapshot_end copy_frames(struct snapshot *snapshot, __u64 thread) {
    __u64 next;
    __u8 copy[SNAPSHOT_FRAME_BYTES] __attribute__((aligned(8))) = {0};
    __u32 size = layout.frame_size;
    if (size > sizeof copy || read_word(thread + layout.thread_pthread, &snapshot->pthread) ||
        read_word(thread + layout.thread_frame, &next) ||
        (layout.has_cframe && read_word(next + layout.cframe_frame, &next)))
        return SNAPSHOT_BROKEN;
    for (__u32 depth = 0; depth < SNAPSHOT_MAX_FRAMES; snapshot->depth = ++depth) {
        if (!next)
            return SNAPSHOT_WHOLE;
        if (bpf_probe_read_user(copy, size, (void *)next))
            return SNAPSHOT_BROKEN;
        struct snapshot_frame *frame = &snapshot->frames[depth];
        frame->code = FIELD(__u64, copy, frame_code);
        frame->instruction = FIELD(__u64, copy, frame_instruction);
        frame->bytecode_index = FIELD(__u32, copy, frame_bytecode_index);
        frame->state = FIELD(__u8, copy, frame_state);
        frame->is_entry = FIELD(__u8, copy, frame_is_entry);
        next = FIELD(__u64, copy, frame_caller);
    }
    return SNAPSHOT_CUT;
}

/* Returning 1 lets the sample itself go on. */
SEC("perf_event")
int gputap_python(void *context) {
    struct snapshot *snapshot = bpf_ringbuf_reserve(&snapshots, sizeof *snapshot, 0);
    if (!snapshot)
        return 1;
    __u64 cookie = bpf_get_attach_cookie(context);
    snapshot->cookie = cookie;
    snapshot->time_ns = bpf_ktime_get_ns();
    snapshot->depth = 0;
    snapshot->end = copy_frames(snapshot, cookie & ((1ULL << SNAPSHOT_ADDRESS_BITS) - 1));
    bpf_ringbuf_submit(snapshot, BPF_RB_NO_WAKEUP);
    return 1;
}
