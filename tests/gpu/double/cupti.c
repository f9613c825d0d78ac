/* The double of libcupti. DOUBLE_CUPTI_VERSION is its version; DOUBLE_CUPTI_REFUSES makes kinds fail. */

#include "api.h"
#include "cupti_api.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BUFFERS 1024
#define FINALIZE_NS (10 * MILLISECOND_NS)
enum { INVALID_PARAMETER = 1, OUT_OF_MEMORY = 8, NO_MORE_RECORDS = 12 };
enum { KIND_KERNEL = 3, KIND_GRAPH_TRACE = 51, CUDA_12_6 = 24 };

/* Longer than the prefixes that gputap knows, as the real ones are. */
struct record {
    union {
        struct nv_kernel_activity kernel;
        struct nv_memcpy_activity copy;
        struct nv_peer_memcpy_activity peer_copy;
        struct nv_memset_activity set;
        uint8_t bytes[200];
    };
    struct horizon horizon;
};

struct buffer {
    struct record *records; /* NULL if the entry is free */
    size_t size, count;
    long owner; /* the thread that fills it; 0 once it is full */
    struct horizon horizon;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer buffers[MAX_BUFFERS];
static nv_buffer_requested *request_buffer;
static nv_buffer_completed *return_buffer;
static uint64_t (*read_clock)(void);
static nv_callback *_Atomic subscriber;
static _Atomic bool has_callback[2][RUNTIME_CALL_COUNT + DRIVER_CALL_COUNT];
static _Atomic size_t dropped;
static bool has_traced_graph;
static long last_owner;

static void hand_back(struct buffer *buffer) {
    for (struct record *record = buffer->records; record < buffer->records + buffer->count; record++)
        if (!card_has_reached(CARD, record->horizon))
            record->kernel.start = record->kernel.end = 0; /* the same offsets in each kind */
    return_buffer(NULL, 0, (uint8_t *)buffer->records, buffer->size, buffer->count * sizeof(struct record));
    *buffer = (struct buffer){0};
}

/* NULL if the client declines to lend one. */
static struct buffer *buffer_of_this_thread(void) {
    static _Thread_local long self;
    static _Thread_local struct buffer *own = buffers;
    self = self ? self : ++last_owner;
    if (own->owner == self)
        return own;
    uint8_t *bytes;
    size_t size, max_records;
    request_buffer(&bytes, &size, &max_records);
    if (!bytes)
        return NULL;
    if ((uintptr_t)bytes % 8)
        kill_job("CUPTI was given a misaligned buffer");
    for (own = buffers; own->records;)
        own++;
    *own = (struct buffer){.records = (struct record *)bytes, .size = size, .owner = self};
    return own;
}

#define COMMON_FIELDS                                                                               \
    .kind = work->kind, .start = start, .end = end, .stream = work->stream, .device = work->device, \
    .correlation_id = id, .graph_id = work->graph_id, .graph_node_id = work->graph_node_id
#define COPY_FIELDS                                                                                      \
    COMMON_FIELDS, .bytes = work->bytes, .direction = work->direction, .source_kind = work->source_kind, \
                   .destination_kind = work->destination_kind

static void describe(const struct work *work, uint32_t id, struct record *record) {
    const struct kernel *kernel = work->kernel;
    uint64_t start = read_clock ? read_clock() : (uint64_t)clock_read_ns(CLOCK_REALTIME);
    uint64_t end = start + (kernel && kernel->duration_ns != ENDLESS ? kernel->duration_ns : 1000);
    if (work->start_ns) {
        start = work->start_ns;
        end = work->end_ns;
    }
    if (kernel)
        record->kernel = (struct nv_kernel_activity){COMMON_FIELDS,
                                                     .name = kernel->name,
                                                     .registers = kernel->registers,
                                                     .grid = {work->grid.x, work->grid.y, work->grid.z},
                                                     .block = {work->block.x, work->block.y, work->block.z},
                                                     .static_shared_bytes = kernel->static_shared_bytes,
                                                     .dynamic_shared_bytes = work->shared_bytes};
    else if (work->kind == NV_ACTIVITY_MEMCPY)
        record->copy = (struct nv_memcpy_activity){COPY_FIELDS};
    else if (work->kind == NV_ACTIVITY_PEER_MEMCPY)
        record->peer_copy = (struct nv_peer_memcpy_activity){COPY_FIELDS, .destination_device = 1};
    else
        record->set = (struct nv_memset_activity){COMMON_FIELDS, .bytes = work->bytes,
                                                  .memory_kind = work->destination_kind};
}

static void append(struct buffer *buffer, const struct work *work, struct horizon horizon, uint32_t id) {
    struct record *record = &buffer->records[buffer->count++];
    describe(work, id, record);
    record->horizon = horizon;
    buffer->horizon.ns = horizon.ns > buffer->horizon.ns ? horizon.ns : buffer->horizon.ns;
    buffer->horizon.has_endless |= horizon.has_endless;
    if ((buffer->count + 1) * sizeof *record <= buffer->size)
        return;
    buffer->owner = 0;
    /* Full buffers come back without a flush. */
    for (struct buffer *full = buffers; full < buffers + MAX_BUFFERS; full++)
        if (full->records && !full->owner && card_has_reached(CARD, full->horizon))
            hand_back(full);
}

static void on_work(const struct work *work, struct horizon horizon, uint32_t correlation_id) {
    pthread_mutex_lock(&lock);
    if (CARD->enabled_kinds >> work->kind & 1) {
        CARD->records++;
        has_traced_graph |= work->graph_id != 0;
        struct buffer *buffer = buffer_of_this_thread();
        if (buffer)
            append(buffer, work, horizon, correlation_id);
        else
            dropped++;
    }
    pthread_mutex_unlock(&lock);
}

static void on_call(const struct call *call, uint32_t site) {
    nv_callback *callback = subscriber;
    if (callback && has_callback[call->domain == NV_DOMAIN_RUNTIME][call->id])
        callback(NULL, call->domain, call->id,
                 &(struct nv_callback_data){.site = site,
                                            .parameters = call->arguments,
                                            .result = &call->result,
                                            .correlation_id = call->correlation_id});
}

/* It has no deadline, and no other thread can launch meanwhile. */
static void swap_tracer_once_idle(const struct tracer *tracer) {
    struct card *card = CARD;
    pthread_rwlock_wrlock(&card->launch_lock);
    card_wait_for(card, card_horizon(card));
    card->tracer = tracer;
    pthread_rwlock_unlock(&card->launch_lock);
}

int cuptiGetVersion(uint32_t *version_ret) {
    const char *version = getenv("DOUBLE_CUPTI_VERSION");
    *version_ret = version ? strtoul(version, NULL, 10) : 130000;
    return NV_SUCCESS;
}

int cuptiGetResultString(int result, const char **text_ret) {
    *text_ret = result == OUT_OF_MEMORY ? "CUPTI_ERROR_OUT_OF_MEMORY" : NULL;
    return NV_SUCCESS;
}

#define RUNTIME_NAME(name) #name "_v3020",
#define DRIVER_NAME(name) #name,

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name_ret) {
    static const char *const runtime[] = {NULL, RUNTIME_CALLS(RUNTIME_NAME)};
    static const char *const driver[] = {NULL, DRIVER_CALLS(DRIVER_NAME)};
    if (id >= (domain == NV_DOMAIN_RUNTIME ? (uint32_t)RUNTIME_CALL_COUNT : (uint32_t)DRIVER_CALL_COUNT))
        return INVALID_PARAMETER;
    *name_ret = domain == NV_DOMAIN_RUNTIME ? runtime[id] : driver[id];
    return NV_SUCCESS;
}

int cuptiSubscribe(void **subscriber_ret, nv_callback *callback, void *user) {
    static const struct tracer tracer = {on_call, on_work};
    (void)user;
    CARD->subscribes++;
    uint32_t version;
    cuptiGetVersion(&version);
    CARD->has_old_cupti = version < CUDA_12_6;
    if (subscriber)
        return NV_CUPTI_ANOTHER_SUBSCRIBER;
    if (!CARD->tracer)
        swap_tracer_once_idle(&tracer);
    subscriber = callback;
    *subscriber_ret = &subscriber;
    return NV_SUCCESS;
}

int cuptiUnsubscribe(void) {
    subscriber = NULL;
    for (int id = 0; id < RUNTIME_CALL_COUNT + DRIVER_CALL_COUNT; id++)
        has_callback[0][id] = has_callback[1][id] = false;
    return NV_SUCCESS;
}

int cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id) {
    if (handle != &subscriber || !subscriber)
        return INVALID_PARAMETER;
    has_callback[domain == NV_DOMAIN_RUNTIME][id] = enable;
    return NV_SUCCESS;
}

/* It outlasts cuptiFinalize. */
int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void)) {
    read_clock = clock ? clock : read_clock;
    return clock ? NV_SUCCESS : INVALID_PARAMETER;
}

int cuptiActivityRegisterCallbacks(nv_buffer_requested *requested, nv_buffer_completed *completed) {
    request_buffer = requested;
    return_buffer = completed;
    return NV_SUCCESS;
}

int cuptiActivityEnable(uint32_t kind) {
    if (kind == KIND_KERNEL || kind == KIND_GRAPH_TRACE)
        kill_job("the kind KERNEL or GRAPH_TRACE was enabled late");
    if (getenv("DOUBLE_CUPTI_REFUSES"))
        return OUT_OF_MEMORY;
    CARD->enabled_kinds |= 1U << kind;
    return NV_SUCCESS;
}

int cuptiActivityDisable(uint32_t kind) {
    CARD->enabled_kinds &= ~(1U << kind);
    return NV_SUCCESS;
}

int cuptiActivityFlushAll(uint32_t flags) {
    pthread_mutex_lock(&lock);
    for (struct buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++)
        if (buffer->records && (flags == NV_FLUSH_FORCED || card_has_reached(CARD, buffer->horizon)))
            hand_back(buffer);
    pthread_mutex_unlock(&lock);
    return NV_SUCCESS;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, const uint32_t **record) {
    const uint8_t *next = *record ? (const uint8_t *)*record + sizeof(struct record) : buffer;
    if (next >= buffer + used)
        return NO_MORE_RECORDS;
    *record = (const uint32_t *)next;
    return NV_SUCCESS;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count_ret) {
    (void)context, (void)stream;
    *count_ret = atomic_exchange(&dropped, 0);
    return NV_SUCCESS;
}

int cuptiFinalize(void) {
    struct card *card = CARD;
    card->finalizes++;
    card->is_finalizing = true;
    if (card->calls_inside)
        kill_job("cuptiFinalize ran while a thread was inside the driver");
    if (card->graphs && !card->enabled_kinds)
        kill_job("cuptiFinalize ran with the kinds disabled in a job that has graphs");
    if (card->has_old_cupti && (card->open_captures || has_traced_graph))
        kill_job("an old CUPTI was finalized in a job that uses graphs");
    swap_tracer_once_idle(NULL);
    clock_sleep_ns(FINALIZE_NS);
    cuptiUnsubscribe();
    memset(buffers, 0, sizeof buffers);
    card->enabled_kinds = 0;
    dropped = 0;
    has_traced_graph = false;
    card->is_finalizing = false;
    return NV_SUCCESS;
}
