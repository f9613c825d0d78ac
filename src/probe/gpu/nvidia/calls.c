#include "probe/gpu/nvidia/calls.h"

#include "probe/channel.h"
#include "probe/gpu/nvidia/call_table.h"
#include "probe/gpu/nvidia/cupti.h"
#include "probe/thread.h"

#define MAX_CALL_ID 1536

struct known_call {
    const struct call_shape *shape;
    uint32_t name;
};

static struct known_call known_calls[2][MAX_CALL_ID];
static _Atomic bool recording;
/* A capture that takes tracing over does so with the gate open, and leaves CUPTI's settings alone if it can.
 */
static bool are_enabled;

/* The recorded call that this thread is in. A runtime call makes driver calls under the same correlation
 * id; only the outer one is kept. */
static _Thread_local struct {
    const struct known_call *call;
    uint32_t correlation_id;
    bool is_in_ticks;
    int64_t start;
} current;

static struct known_call *find_call(uint32_t domain, uint32_t id) {
    return &known_calls[domain == NV_DOMAIN_RUNTIME][id];
}

void calls_prepare(void) {
    are_enabled = false;
    for (uint32_t domain = NV_DOMAIN_DRIVER; domain <= NV_DOMAIN_RUNTIME; domain++)
        for (uint32_t id = 1; id < MAX_CALL_ID; id++) {
            const char *name = NULL;
            if (cupti.name_callback(domain, id, &name) == NV_SUCCESS && name)
                find_call(domain, id)->shape = call_table_find(name);
        }
}

void calls_start_sending(void *subscriber) {
    for (uint32_t domain = NV_DOMAIN_DRIVER; domain <= NV_DOMAIN_RUNTIME; domain++)
        for (uint32_t id = 1; id < MAX_CALL_ID; id++) {
            struct known_call *call = find_call(domain, id);
            if (!call->shape)
                continue;
            call->name = channel_intern(call->shape->name);
            if (!are_enabled)
                cupti.enable_callback(true, subscriber, domain, id);
        }
    are_enabled = true;
    recording = true;
}

void calls_stop_sending(void) {
    recording = false;
}

static void send_call(const struct known_call *call, const struct nv_callback_data *data) {
    const struct call_shape *shape = call->shape;
    struct call_record record = {
        .start_ns = current.start,
        .end_ns = channel_read_time(current.is_in_ticks),
        .is_in_ticks = current.is_in_ticks,
        .correlation_id = data->correlation_id,
        .name = call->name,
        .inner_tid = thread_id(),
        .result = data->result ? *data->result : NV_SUCCESS,
        .kind = shape->kind,
    };
    const uint64_t *arguments = data->parameters;
    if (shape->count_argument)
        record.bytes = arguments[shape->count_argument - 1] * shape->element_size;
    if (shape->height_argument)
        record.bytes *= arguments[shape->height_argument - 1];
    uint64_t address = shape->address_argument ? arguments[shape->address_argument - 1] : 0;
    if (shape->kind == CALL_FREE)
        record.address = address;
    else if (address && record.result == NV_SUCCESS)
        record.address = *(const uint64_t *)address;
    channel_send_call(&record);
}

void calls_on_callback(void *user, uint32_t domain, uint32_t id, const struct nv_callback_data *data) {
    (void)user;
    if (!recording || id >= MAX_CALL_ID)
        return;
    const struct known_call *call = find_call(domain, id);
    if (!call->shape || this_thread.does_probes_work)
        return;
    bool same_call = current.call && current.correlation_id == data->correlation_id;
    if (data->site == NV_SITE_ENTER && !(same_call && domain == NV_DOMAIN_DRIVER)) {
        current.call = call;
        current.correlation_id = data->correlation_id;
        current.is_in_ticks = channel_counts_ticks();
        current.start = channel_read_time(current.is_in_ticks);
    } else if (data->site != NV_SITE_ENTER && same_call && current.call == call) {
        current.call = NULL;
        send_call(call, data);
    }
}
