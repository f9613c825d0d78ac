#include "probe/gpu/amd/activity.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/amd/orders.h"
#include "probe/gpu/amd/roctracer.h"
#include "probe/gpu/amd/runtime.h"
#include "probe/gpu/gate.h"

#include <sys/prctl.h>
#include <unistd.h>

/* roctracer has two, and HIP waits if both are full. Each holds a quarter of the ring at most. */
#define BUFFER_SIZE ((size_t)1 << 20)
#define POOL_THREAD_NAME "roctracer-pool"
#define LISTING_PATIENCE_MS 200
#define CLOCK_READINGS 5
#define CLOCK_GRAIN_NS MICROSECOND_NS
/* A graph's kernels, and a copy, may be reported after all that is awaited. */
#define SETTLE_NS (20 * MILLISECOND_NS)

/* It is never closed: a thread of the job may be about to write to it, and nothing tells when none is. */
static void *pool;
static pid_t pool_pid; /* a forked child lacks its thread */

static _Atomic bool is_sending;
static _Atomic int64_t clock_offset_ns, cut_off_ns, last_sent_ns;

/* HSA's clock is the kernel driver's, which differs between releases and may drift from ours. The offset
 * moves only when a reading rules it out, so that the gaps between kernels stay exact. */
static void follow_clock(void) {
    static int64_t doubt_ns;
    int64_t offset_ns = 0, least_doubt_ns = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t theirs = 0;
        int64_t before_ns = clock_now_ns();
        roctracer.get_timestamp(&theirs);
        int64_t half_ns = (clock_now_ns() - before_ns) / 2;
        if (theirs && half_ns < least_doubt_ns) {
            offset_ns = before_ns + half_ns - (int64_t)theirs;
            least_doubt_ns = half_ns;
        }
    }
    if (least_doubt_ns == INT64_MAX)
        return;
    if (!is_sending ||
        __builtin_llabs(offset_ns - clock_offset_ns) > doubt_ns + least_doubt_ns + CLOCK_GRAIN_NS) {
        clock_offset_ns = offset_ns;
        doubt_ns = least_doubt_ns;
    }
}

/* As on NVIDIA. HIP reads and writes only pageable memory; pinned memory it copies as if it were a card's. */
static const char *name_copy(uint32_t command, uint32_t direction) {
    if (command == AMD_COMMAND_FILL)
        return "Memset (Device)";
    if (command == AMD_COMMAND_WRITE || command == AMD_COMMAND_WRITE_RECTANGLE)
        return "Memcpy HtoD (Pageable -> Device)";
    if (command == AMD_COMMAND_READ || command == AMD_COMMAND_READ_RECTANGLE)
        return "Memcpy DtoH (Device -> Pageable)";
    return direction == AMD_HOST_TO_DEVICE   ? "Memcpy HtoD (Pinned -> Device)"
           : direction == AMD_DEVICE_TO_HOST ? "Memcpy DtoH (Device -> Pinned)"
                                             : "Memcpy DtoD (Device -> Device)";
}

static struct gpu_record translate(const struct amd_activity *work, const struct work_order *order) {
    int64_t offset_ns = work->start ? clock_offset_ns : 0;
    struct gpu_record record = {
        .start_ns = (int64_t)work->start + offset_ns,
        .end_ns = (int64_t)work->end + offset_ns,
        .correlation_id = work->correlation_id,
        .stream = work->queue,
    };
    if (work->operation == AMD_WORK_COPY) {
        record.kind = work->command == AMD_COMMAND_FILL ? GPU_RECORD_MEMSET : GPU_RECORD_MEMCPY;
        record.name = channel_intern(name_copy(work->command, order->direction));
        record.bytes = work->bytes;
        return record;
    }
    record.kind = GPU_RECORD_KERNEL;
    record.name = work->kernel_name ? channel_intern(work->kernel_name) : 0;
    record.dynamic_shared_bytes = order->shared_bytes;
    memcpy(record.grid, order->grid, sizeof record.grid);
    memcpy(record.block, order->block, sizeof record.block);
    return record;
}

/* It never waits for room, as the job's threads would wait in turn. */
static void send_work(const struct amd_activity *work) {
    struct work_order order = {0};
    bool was_ordered = orders_fulfil(work->correlation_id, &order);
    struct gpu_record record = translate(work, &order);
    if (cut_off_ns) {
        if (!was_ordered && record.start_ns >= cut_off_ns)
            return;
        last_sent_ns = clock_now_ns();
    }
    int device = runtime_device_of_node(work->node);
    record.device = device;
    if (device >= 0)
        session->status.devices[device].in_use = true;
    if (device < 0 || !ring_write(RING_OF(session->gpu_ring), &record))
        session->dropped[PROBE_SOURCE_KERNELS]++;
}

static void on_buffer(const char *start, const char *end, void *user) {
    (void)user;
    /* The job's very first burst may fill a buffer before the probe's next tick. */
    static int waited_ms;
    for (; !runtime_has_listed_devices() && waited_ms < LISTING_PATIENCE_MS; waited_ms++)
        clock_sleep_ns(MILLISECOND_NS);
    const struct amd_activity *work = (const struct amd_activity *)start;
    for (int result = AMD_SUCCESS; is_sending && (const char *)work < end && result == AMD_SUCCESS;
         result = roctracer.next_record(work, &work))
        if (work->domain == AMD_DOMAIN_WORK && work->operation <= AMD_WORK_COPY)
            send_work(work);
}

static int open_pool(void) {
    if (pool_pid == getpid())
        return roctracer.flush(pool);     /* of what came too late for the last capture */
    prctl(PR_SET_NAME, POOL_THREAD_NAME); /* for the new thread to inherit */
    int result = roctracer.open_pool(
        &(struct amd_pool_properties){.buffer_size = BUFFER_SIZE, .on_buffer = on_buffer}, &pool);
    prctl(PR_SET_NAME, PROBE_THREAD_NAME);
    pool_pid = result == AMD_SUCCESS ? getpid() : 0;
    return result;
}

int hip_activity_enable(void) {
    int result = open_pool();
    for (uint32_t operation = AMD_WORK_KERNEL; operation <= AMD_WORK_COPY && result == AMD_SUCCESS;
         operation++)
        result = roctracer.enable_activity(AMD_DOMAIN_WORK, operation, pool);
    return result;
}

void hip_activity_disable(void) {
    for (uint32_t operation = AMD_WORK_KERNEL; operation <= AMD_WORK_COPY; operation++)
        roctracer.disable_activity(AMD_DOMAIN_WORK, operation);
    if (is_sending)
        roctracer.flush(pool);
    is_sending = false;
}

void hip_activity_start_sending(void) {
    follow_clock();
    cut_off_ns = 0;
    is_sending = true;
}

void hip_activity_flush(void) {
    if (!is_sending)
        return;
    follow_clock();
    roctracer.flush(pool);
}

void hip_activity_cut_off(void) {
    cut_off_ns = last_sent_ns = clock_now_ns();
}

bool hip_activity_has_settled(void) {
    return clock_now_ns() > last_sent_ns + SETTLE_NS;
}
