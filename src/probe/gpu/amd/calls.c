#include "probe/gpu/amd/calls.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/amd/allocations.h"
#include "probe/gpu/amd/orders.h"
#include "probe/gpu/amd/roctracer.h"
#include "probe/thread.h"

#define MAX_SHAPES 128
#define GRID_AT 8
#define BLOCK_AT 20

static struct known_call {
    const struct hip_call_shape *shape;
    uint32_t id, name;
} known_calls[MAX_SHAPES];
static size_t known_count;

static _Atomic bool is_watching, is_sending, awaits_work, were_seen;
/* Launches into a graph that is being captured give no record. */
static _Atomic int open_captures;

/* The call that this thread is in. Where one makes another, only the inner one is kept: the work has its id.
 */
static _Thread_local struct {
    uint64_t correlation_id;
    int64_t start_ns;
} current;

static struct work_order read_launch(const struct hip_call_shape *shape, const struct amd_call_data *data) {
    struct work_order order = {.shared_bytes = ARGUMENT(uint32_t, data, shape->count_at)};
    memcpy(order.grid, data->arguments + GRID_AT, sizeof order.grid);
    memcpy(order.block, data->arguments + BLOCK_AT, sizeof order.block);
    for (int i = 0; i < 3 && shape->traits & TRAIT_COUNTS_THREADS; i++)
        order.grid[i] = order.block[i] ? (order.grid[i] + (uint64_t)order.block[i] - 1) / order.block[i] : 0;
    return order;
}

static void leave_order(const struct hip_call_shape *shape, const struct amd_call_data *data) {
    struct work_order order = {.direction = shape->direction_at
                                                ? ARGUMENT(uint32_t, data, shape->direction_at)
                                            : shape->traits & TRAIT_TO_DEVICE ? AMD_HOST_TO_DEVICE
                                            : shape->traits & TRAIT_TO_HOST   ? AMD_DEVICE_TO_HOST
                                                                              : 0};
    if (shape->kind == CALL_LAUNCH && shape->count_at)
        order = read_launch(shape, data);
    /* The processor makes some copies itself. */
    bool is_launch = shape->kind == CALL_LAUNCH || shape->kind == CALL_GRAPH_LAUNCH;
    orders_add(data->correlation_id, &order, is_launch && !open_captures && awaits_work);
}

static void count_capture(const struct hip_call_shape *shape) {
    if (shape->traits & TRAIT_BEGINS_CAPTURE) {
        open_captures++;
    } else if (shape->traits & TRAIT_ENDS_CAPTURE && --open_captures < 0) {
        open_captures++; /* it began before the attach, so its launches were awaited in vain */
        orders_give_up();
    }
}

static void send_call(const struct known_call *call, const struct amd_call_data *data) {
    const struct hip_call_shape *shape = call->shape;
    channel_send_call(&(struct call_record){
        .start_ns = current.start_ns,
        .end_ns = clock_now_ns(),
        .bytes = hip_call_bytes(shape, data),
        .address = hip_call_address(shape, data),
        .correlation_id = data->correlation_id,
        .name = call->name,
        .inner_tid = thread_id(),
        .result = hip_call_result(shape, data),
        .kind = shape->kind,
    });
}

/* While a stream is captured, a call that it orders only adds a node to a graph. */
static void report_memory(const struct hip_call_shape *shape, const struct amd_call_data *data) {
    if (shape->memory_kind && !(open_captures && shape->memory_flags & MEMORY_FLAG_POOLED))
        hip_allocations_report(shape, data);
}

static void on_call(uint32_t domain, uint32_t id, const struct amd_call_data *data, void *user) {
    (void)domain, (void)id;
    const struct known_call *call = user;
    if (!is_watching || this_thread.does_probes_work)
        return;
    if (data->phase == AMD_PHASE_ENTER) {
        if (!were_seen)
            were_seen = true;
        count_capture(call->shape);
        leave_order(call->shape, data);
        report_memory(call->shape, data);
        current.correlation_id = data->correlation_id;
        current.start_ns = clock_now_ns();
    } else if (current.correlation_id == data->correlation_id) {
        if (is_sending)
            send_call(call, data);
        report_memory(call->shape, data);
    }
}

/* Each release lacks some of the names. */
static void find_calls(void) {
    for (const struct hip_call_shape *shape = hip_call_shapes; shape->name && known_count < MAX_SHAPES;
         shape++) {
        uint32_t id;
        if (roctracer.find_call(AMD_DOMAIN_CALLS, shape->name, &id, NULL) == AMD_SUCCESS)
            known_calls[known_count++] = (struct known_call){shape, id, 0};
    }
}

int hip_calls_enable(void) {
    if (!known_count)
        find_calls();
    int result = AMD_SUCCESS;
    for (struct known_call *call = known_calls; call < known_calls + known_count && result == AMD_SUCCESS;
         call++)
        result = roctracer.enable_callback(AMD_DOMAIN_CALLS, call->id, on_call, call);
    return result;
}

void hip_calls_disable(void) {
    for (size_t i = 0; i < known_count; i++)
        roctracer.disable_callback(AMD_DOMAIN_CALLS, known_calls[i].id);
}

void hip_calls_start_watching(void) {
    for (size_t i = 0; i < known_count; i++)
        known_calls[i].name = channel_intern(known_calls[i].shape->name);
    open_captures = 0;
    is_sending = session->orders.wanted[PROBE_SOURCE_CALLS];
    awaits_work = session->orders.wanted[PROBE_SOURCE_KERNELS];
    is_watching = true;
}

void hip_calls_stop_watching(void) {
    is_watching = false;
}

bool hip_calls_were_seen(void) {
    return were_seen;
}
