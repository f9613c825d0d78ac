#include "probe/gpu/nvidia/activity.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/nvidia/cupti.h"
#include "probe/gpu/nvidia/peek.h"

#include <stdio.h>
#include <sys/mman.h>

/* CUPTI takes a buffer for each launching thread. Large ones cost the job 2 % less than small ones, which
 * are there for jobs with many threads. 96 MiB hold 460,000 kernels; only what is needed gets touched. */
#define LARGE_SIZE ((size_t)2 << 20)
#define LARGE_COUNT 32
#define FIRST_BUFFERS 3
#define SMALL_SIZE ((size_t)64 << 10)
#define BUFFER_COUNT (LARGE_COUNT + 512)

enum buffer_state { BUFFER_FREE, BUFFER_LENT, BUFFER_FILLED };

static uint8_t *pool;
static _Atomic int states[BUFFER_COUNT];
static size_t used_bytes[BUFFER_COUNT];
static _Atomic bool is_ours;

/* Not the kind KERNEL, nor GRAPH_TRACE: enabled late, either crashes a job that has graphs. */
static const uint32_t kinds[] = {NV_ACTIVITY_CONCURRENT_KERNEL, NV_ACTIVITY_MEMCPY, NV_ACTIVITY_MEMSET,
                                 NV_ACTIVITY_PEER_MEMCPY};

static size_t offset_of_buffer(size_t index) {
    return index < LARGE_COUNT ? index * LARGE_SIZE
                               : LARGE_COUNT * LARGE_SIZE + (index - LARGE_COUNT) * SMALL_SIZE;
}

/* CUPTI keeps this for good. A profiler after us that sets no clock expects CUPTI's default. */
static uint64_t read_clock(void) {
    return clock_read_ns(is_ours ? CLOCK_MONOTONIC : CLOCK_REALTIME);
}

/* On the job's threads. With no buffer CUPTI drops records, and counts them. */
static void lend_buffer(uint8_t **buffer_ret, size_t *size_ret, size_t *max_records_ret) {
    *buffer_ret = NULL;
    *size_ret = *max_records_ret = 0;
    for (int i = 0; i < BUFFER_COUNT; i++) {
        int expected = BUFFER_FREE;
        if (states[i] == BUFFER_FREE && atomic_compare_exchange_strong(&states[i], &expected, BUFFER_LENT)) {
            *buffer_ret = pool + offset_of_buffer(i);
            *size_ret = i < LARGE_COUNT ? LARGE_SIZE : SMALL_SIZE;
            return;
        }
    }
}

static void take_buffer_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (int i = 0; i < BUFFER_COUNT; i++) {
        if (buffer == pool + offset_of_buffer(i)) {
            used_bytes[i] = used;
            states[i] = BUFFER_FILLED;
            return;
        }
    }
}

bool activity_prepare(char *why) {
    void *memory = pool ? pool
                        : mmap(NULL, offset_of_buffer(BUFFER_COUNT), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        channel_explain(why, "the job has no memory to spare for tracing buffers; raise its memory limit");
        return false;
    }
    pool = memory;
    /* Or the job's launches take the page faults, over a millisecond for a buffer, and show them as gaps. */
    madvise(pool, offset_of_buffer(FIRST_BUFFERS), MADV_POPULATE_WRITE);
    return true;
}

int activity_start(void) {
    is_ours = true;
    int result = cupti.set_clock(read_clock);
    if (result == NV_SUCCESS)
        result = cupti.set_buffer_callbacks(lend_buffer, take_buffer_back);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds && result == NV_SUCCESS; i++)
        result = cupti.enable_activity(kinds[i]);
    return result;
}

void activity_disable(void) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        cupti.disable_activity(kinds[i]);
}

static const char *memory_kind_name(unsigned kind) {
    static const char *const names[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                        "Array",   "Managed",  "Device Static", "Managed Static"};
    return names[kind < sizeof names / sizeof *names ? kind : 0];
}

/* Named as PyTorch's profiler names them, so that captures and imported traces compare. */
static uint32_t name_copy(unsigned direction, unsigned source_kind, unsigned destination_kind) {
    static const char *const directions[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    char name[64];
    snprintf(name, sizeof name, "Memcpy %s (%s -> %s)",
             directions[direction < sizeof directions / sizeof *directions ? direction : 0],
             memory_kind_name(source_kind), memory_kind_name(destination_kind));
    return channel_intern(name);
}

/* The fields that all four kinds have, each at its own offsets. */
#define COMMON_FIELDS(from)                                                                           \
    .start_ns = (int64_t)(from)->start, .end_ns = (int64_t)(from)->end, .device = (from)->device,     \
    .stream = (from)->stream, .correlation_id = (from)->correlation_id, .graph_id = (from)->graph_id, \
    .graph_node_id = (from)->graph_node_id

#define COPY_RECORD(from)                                                                        \
    ((struct gpu_record){COMMON_FIELDS(from), .kind = GPU_RECORD_MEMCPY, .bytes = (from)->bytes, \
                         .name =                                                                 \
                             name_copy((from)->direction, (from)->source_kind, (from)->destination_kind)})

static struct gpu_record from_kernel(const struct nv_kernel_activity *kernel) {
    struct gpu_record record = {
        COMMON_FIELDS(kernel),
        .kind = GPU_RECORD_KERNEL,
        .name = kernel->name ? channel_intern(kernel->name) : 0,
        .registers = kernel->registers,
        .static_shared_bytes = kernel->static_shared_bytes,
        .dynamic_shared_bytes = kernel->dynamic_shared_bytes,
    };
    memcpy(record.grid, kernel->grid, sizeof record.grid);
    memcpy(record.block, kernel->block, sizeof record.block);
    return record;
}

static struct gpu_record from_memset(const struct nv_memset_activity *set) {
    char name[64];
    snprintf(name, sizeof name, "Memset (%s)", memory_kind_name(set->memory_kind));
    return (struct gpu_record){COMMON_FIELDS(set), .kind = GPU_RECORD_MEMSET, .bytes = set->bytes,
                               .name = channel_intern(name)};
}

static bool translate(const uint32_t *kind, struct gpu_record *record_ret) {
    switch (*kind) {
    case NV_ACTIVITY_CONCURRENT_KERNEL:
        *record_ret = from_kernel((const struct nv_kernel_activity *)kind);
        return true;
    case NV_ACTIVITY_MEMCPY:
        *record_ret = COPY_RECORD((const struct nv_memcpy_activity *)kind);
        return !peek_owns_copy(record_ret->device, record_ret->stream, record_ret->bytes);
    case NV_ACTIVITY_PEER_MEMCPY:
        *record_ret = COPY_RECORD((const struct nv_peer_memcpy_activity *)kind);
        return true;
    case NV_ACTIVITY_MEMSET:
        *record_ret = from_memset((const struct nv_memset_activity *)kind);
        return true;
    default:
        return false;
    }
}

static void send_buffer(uint8_t *buffer, size_t used) {
    for (const uint32_t *activity = NULL; cupti.next_record(buffer, used, &activity) == NV_SUCCESS;) {
        struct gpu_record record;
        if (!translate(activity, &record))
            continue;
        if (record.device < SESSION_MAX_DEVICES)
            session->status.devices[record.device].in_use = true;
        channel_send_gpu_record(&record);
    }
}

void activity_collect(bool send) {
    for (int i = 0; i < BUFFER_COUNT; i++) {
        if (states[i] != BUFFER_FILLED)
            continue;
        if (send)
            send_buffer(pool + offset_of_buffer(i), used_bytes[i]);
        states[i] = BUFFER_FREE;
    }
}

bool activity_all_returned(void) {
    for (int i = 0; i < BUFFER_COUNT; i++)
        if (states[i] == BUFFER_LENT)
            return false;
    return true;
}

void activity_release(void) {
    is_ours = false;
    for (int i = 0; i < BUFFER_COUNT; i++)
        states[i] = BUFFER_FREE;
    madvise(pool, offset_of_buffer(BUFFER_COUNT), MADV_DONTNEED);
}
