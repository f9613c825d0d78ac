/* The double of libcuda.so.1. */

#include "api.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_NODES 64
#define TRANSFER_NS (2 * MICROSECOND_NS)
enum { PAGEABLE = 1, DEVICE = 3, PEER_TO_PEER = 10, SITE_EXIT = 1 };

/* The exported name leads through a pointer, in the shape of the real driver's functions. */
#ifdef UNRECOGNISED
#define ENTRY_CODE(name) "jmp " #name "_body\n"
#else
#define ENTRY_CODE(name) "cmpl $0x321cba00, state(%rip)\n je 1f\n jmp *" #name "_slot(%rip)\n 1: ud2\n"
#endif
#define FUNCTION(name, ...)                                                                        \
    __asm__(".pushsection .data\n .balign 8\n" #name "_slot: .quad " #name "_body\n .popsection\n" \
            ".pushsection .text\n .globl " #name "\n .type " #name ", @function\n" #name           \
            ":\n" ENTRY_CODE(name) ".size " #name ", . - " #name "\n .popsection");                \
    static __attribute__((used)) int name##_body(__VA_ARGS__)

/* Until the end of the function, the thread is inside the driver. */
#define ENTER(id, ...)                                                                                       \
    const uint64_t words[] = {0, __VA_ARGS__};                                                               \
    __attribute__((cleanup(double_end_call))) struct call call = {NV_DOMAIN_DRIVER, id, words + 1, 0, 0, 0}; \
    double_begin_call(&call)

struct graph {
    uint32_t id, count;
    struct work nodes[MAX_NODES];
};

static __attribute__((used)) uint32_t state;
static struct card card = {.launch_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
static _Atomic bool is_initialised;
static _Atomic uint32_t last_correlation_id, last_graph_id;

static _Thread_local struct {
    uint32_t correlation_id;
    int capture_mode;
    struct graph *capture;
    struct horizon horizon;
} thread;

struct card *double_card(void) {
    return &card;
}

void double_begin_call(struct call *call) {
    if (call->domain == NV_DOMAIN_DRIVER) {
        card.calls_inside++;
        if (card.is_finalizing)
            kill_job("a thread entered the driver during cuptiFinalize");
    }
    call->is_outermost = !thread.correlation_id;
    if (call->is_outermost)
        thread.correlation_id = ++last_correlation_id;
    call->correlation_id = thread.correlation_id;
    const struct tracer *tracer = card.tracer;
    if (tracer)
        tracer->on_call(call, NV_SITE_ENTER);
}

void double_end_call(struct call *call) {
    const struct tracer *tracer = card.tracer;
    if (tracer)
        tracer->on_call(call, SITE_EXIT);
    if (call->is_outermost)
        thread.correlation_id = 0;
    if (call->domain == NV_DOMAIN_DRIVER)
        card.calls_inside--;
}

static void run(const struct work *work) {
    pthread_rwlock_rdlock(&card.launch_lock);
    int64_t duration_ns = work->kernel ? work->kernel->duration_ns : TRANSFER_NS;
    struct horizon horizon = {.has_endless = duration_ns == ENDLESS};
    if (horizon.has_endless)
        card.endless_runs = true;
    else
        thread.horizon.ns = horizon.ns = clock_now_ns() + duration_ns;
    int64_t busy_ns = card.busy_until_ns;
    while (busy_ns < horizon.ns && !atomic_compare_exchange_weak(&card.busy_until_ns, &busy_ns, horizon.ns))
        continue;
    if (work->sum && !work->kernel->registers)
        *(uint32_t *)*work->sum +=
            work->grid.x * work->grid.y * work->grid.z * work->block.x * work->block.y * work->block.z;
    else if (work->sum)
        *work->sum += extent_of(work->grid, work->block, work->shared_bytes);
    const struct tracer *tracer = card.tracer;
    if (tracer)
        tracer->on_work(work, horizon, thread.correlation_id);
    pthread_rwlock_unlock(&card.launch_lock);
}

static void forbid_during_capture(const char *what) {
    if (card.open_captures)
        kill_job(what);
}

static void lose_the_card(void) {
    is_initialised = false;
    card.is_finalizing = false;
    card.tracer = NULL;
}

FUNCTION(cuInit, void) {
    ENTER(0);
    pthread_atfork(NULL, NULL, lose_the_card);
    /* gputap knows a GPU's user by such a mapping. */
    int device = memfd_create("/dev/nvidia0", MFD_CLOEXEC);
    is_initialised = mmap(NULL, 1, PROT_NONE, MAP_SHARED, device, 0) != MAP_FAILED;
    return close(device);
}

FUNCTION(cuDriverGetVersion, int *version_ret) {
    *version_ret = 13000;
    return NV_SUCCESS;
}

FUNCTION(cuDeviceGetCount, int *count_ret) {
    *count_ret = is_initialised ? CARD_COUNT : 0;
    return *count_ret ? NV_SUCCESS : ERROR_NOT_INITIALISED;
}

FUNCTION(cuDeviceGetName, char *name_ret, int size) {
    snprintf(name_ret, size, CARD_NAME);
    return NV_SUCCESS;
}

FUNCTION(cuDeviceGetUuid_v2, uint8_t *uuid_ret, int device) {
    for (int i = 0; i < 16; i++)
        uuid_ret[i] = 16 * i + device;
    return NV_SUCCESS;
}

FUNCTION(cuDeviceTotalMem_v2, size_t *bytes_ret) {
    *bytes_ret = CARD_MEMORY_BYTES;
    return NV_SUCCESS;
}

FUNCTION(cuDeviceGetAttribute, int *value_ret, int attribute) {
    *value_ret = attribute == NV_DEVICE_SM_COUNT ? 132 : 0;
    return NV_SUCCESS;
}

FUNCTION(cuCtxGetDevice, int *device_ret) {
    *device_ret = 0;
    return NV_SUCCESS;
}

FUNCTION(cuDevicePrimaryCtxGetState, int device, unsigned *flags_ret, int *active_ret) {
    *flags_ret = 0;
    *active_ret = is_initialised && device == 0;
    return NV_SUCCESS;
}

FUNCTION(cuDevicePrimaryCtxRetain, void **context_ret, int device) {
    ENTER(0);
    if (device != 0)
        kill_job("a context was created on a card that the job does not use");
    card.context_holds++;
    *context_ret = &card;
    return NV_SUCCESS;
}

FUNCTION(cuDevicePrimaryCtxRelease_v2, void) {
    ENTER(0);
    if (--card.context_holds < 0)
        kill_job("its context was released once too often");
    return NV_SUCCESS;
}

FUNCTION(cuCtxSetCurrent, void) {
    ENTER(0);
    return is_initialised ? NV_SUCCESS : ERROR_NOT_INITIALISED;
}

FUNCTION(cuCtxSynchronize, void) {
    ENTER(0);
    forbid_during_capture("cuCtxSynchronize broke a graph capture");
    card_wait_for(&card, card_horizon(&card));
    return NV_SUCCESS;
}

FUNCTION(cuStreamSynchronize, void) {
    ENTER(ID_cuStreamSynchronize);
    card_wait_for(&card, thread.horizon);
    return NV_SUCCESS;
}

FUNCTION(cuModuleLoadData, void) {
    ENTER(ID_cuModuleLoadData);
    card.hung_calls += card.module_load_hangs;
    while (card.module_load_hangs)
        clock_sleep_ns(MILLISECOND_NS);
    return NV_SUCCESS;
}

FUNCTION(cuModuleGetFunction, struct kernel **kernel_ret, void *module, const char *name) {
    (void)module;
    *kernel_ret = malloc(sizeof **kernel_ret);
    **kernel_ret = (struct kernel){strdup(name), .duration_ns = TRANSFER_NS};
    return NV_SUCCESS;
}

/* A null name is a copy, and an empty one a fill. The name must last. */
void double_replay(const char *name, uint32_t device, uint32_t stream, int64_t start_ns, int64_t end_ns) {
    bool is_kernel = name && *name;
    run(&(struct work){.kind = is_kernel ? NV_ACTIVITY_CONCURRENT_KERNEL
                               : name    ? NV_ACTIVITY_MEMSET
                                         : NV_ACTIVITY_MEMCPY,
                       .kernel = is_kernel ? &(struct kernel){.name = name} : NULL,
                       .device = device,
                       .stream = stream,
                       .start_ns = start_ns,
                       .end_ns = end_ns});
}

FUNCTION(cuThreadExchangeStreamCaptureMode, int *mode) {
    ENTER(0);
    int earlier = thread.capture_mode;
    thread.capture_mode = *mode;
    *mode = earlier;
    return NV_SUCCESS;
}

FUNCTION(cuEventCreate, struct horizon **event_ret) {
    ENTER(0);
    card.events++;
    *event_ret = calloc(1, sizeof **event_ret);
    return NV_SUCCESS;
}

FUNCTION(cuEventDestroy_v2, struct horizon *event) {
    ENTER(0);
    card.events--;
    free(event);
    return NV_SUCCESS;
}

FUNCTION(cuEventRecord, struct horizon *event) {
    ENTER(0);
    *event = thread.horizon;
    return NV_SUCCESS;
}

FUNCTION(cuCtxRecordEvent, const struct card *context, struct horizon *event) {
    ENTER(0);
    forbid_during_capture("cuCtxRecordEvent broke a graph capture");
    *event = card_horizon(context);
    return NV_SUCCESS;
}

FUNCTION(cuEventQuery, const struct horizon *event) {
    ENTER(0);
    if (thread.capture_mode != NV_CAPTURE_MODE_RELAXED)
        forbid_during_capture("cuEventQuery outside the relaxed mode broke a graph capture");
    card.event_queries++;
    return card_has_reached(&card, *event) ? NV_SUCCESS : NV_NOT_READY;
}

FUNCTION(cuLaunchKernel, const struct kernel *kernel, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z,
         uint32_t block_x, uint32_t block_y, uint32_t block_z, uint32_t shared_bytes, uintptr_t stream,
         void **arguments) {
    ENTER(ID_cuLaunchKernel);
    struct work work = {.kind = NV_ACTIVITY_CONCURRENT_KERNEL,
                        .kernel = kernel,
                        .grid = {grid_x, grid_y, grid_z},
                        .block = {block_x, block_y, block_z},
                        .shared_bytes = shared_bytes,
                        .stream = stream,
                        .sum = arguments[0]};
    struct graph *graph = thread.capture;
    if (!graph) {
        run(&work);
        return NV_SUCCESS;
    }
    if (graph->count == MAX_NODES)
        return call.result = ERROR_OUT_OF_MEMORY;
    work.graph_id = graph->id;
    work.graph_node_id = (uint64_t)graph->id << 32 | graph->count;
    graph->nodes[graph->count++] = work;
    return NV_SUCCESS;
}

FUNCTION(cuStreamBeginCapture_v2, void) {
    ENTER(0);
    card.open_captures++;
    thread.capture = calloc(1, sizeof *thread.capture);
    thread.capture->id = ++last_graph_id;
    return NV_SUCCESS;
}

FUNCTION(cuStreamIsCapturing, void *stream, int *status_ret) {
    (void)stream;
    *status_ret = thread.capture != NULL;
    return NV_SUCCESS;
}

FUNCTION(cuStreamEndCapture, struct graph **graph_ret) {
    ENTER(0);
    *graph_ret = thread.capture;
    thread.capture = NULL;
    card.graphs++;
    card.open_captures--;
    return NV_SUCCESS;
}

FUNCTION(cuGraphLaunch, const struct graph *graph) {
    ENTER(ID_cuGraphLaunch);
    static _Atomic int launching;
    if (launching++ && card.enabled_kinds && card.has_old_cupti)
        kill_job("an old CUPTI traced two graph launches at once");
    for (uint32_t i = 0; i < graph->count; i++)
        run(&graph->nodes[i]);
    if (card.has_old_cupti)
        clock_sleep_ns(MILLISECOND_NS);
    launching--;
    return NV_SUCCESS;
}

FUNCTION(cuGraphExecDestroy, struct graph *graph) {
    ENTER(0);
    card.graphs--;
    free(graph);
    return NV_SUCCESS;
}

FUNCTION(cuMemAlloc_v2, void **address_ret, size_t bytes) {
    ENTER(ID_cuMemAlloc_v2, WORD(address_ret), bytes);
    if (bytes > CARD_MEMORY_BYTES)
        return call.result = ERROR_OUT_OF_MEMORY;
    *address_ret = malloc(bytes);
    return NV_SUCCESS;
}

FUNCTION(cuMemFree_v2, void *address) {
    ENTER(ID_cuMemFree_v2, WORD(address));
    free(address);
    return NV_SUCCESS;
}

FUNCTION(cuMemHostAlloc, void **address_ret, size_t bytes) {
    ENTER(0);
    *address_ret = malloc(bytes);
    return NV_SUCCESS;
}

FUNCTION(cuMemAllocAsync, void **address_ret, size_t bytes) {
    ENTER(0);
    *address_ret = malloc(bytes);
    return NV_SUCCESS;
}

FUNCTION(cuMemCreate, uint64_t *handle_ret) {
    static _Atomic uint64_t last_handle;
    ENTER(0);
    *handle_ret = ++last_handle;
    return NV_SUCCESS;
}

#define DOES_NOTHING(name) \
    FUNCTION(name, void) { \
        ENTER(0);          \
        return NV_SUCCESS; \
    }

DOES_NOTHING(cuMemFreeHost)
DOES_NOTHING(cuMemFreeAsync)
DOES_NOTHING(cuMemRelease)
DOES_NOTHING(cuMemMap)
DOES_NOTHING(cuMemUnmap)

FUNCTION(cuMemGetAllocationPropertiesFromHandle, int *properties_ret) {
    properties_ret[2] = 1; /* it lies on a device */
    return NV_SUCCESS;
}

FUNCTION(cuMemGetInfo_v2, size_t *free_ret, size_t *total_ret) {
    *free_ret = (*total_ret = CARD_MEMORY_BYTES) / 4;
    return NV_SUCCESS;
}

/* Only the size is known, to a multiple of 64 KiB. An address at the start of a page is a mapping's. */
FUNCTION(cuPointerGetAttributes, unsigned count, const int *attributes, void **values_ret, void *address) {
    for (unsigned i = 0; i < count; i++)
        if (attributes[i] == 12 && (uintptr_t)address % 4096)
            *(size_t *)values_ret[i] = malloc_usable_size(address) & ~(size_t)0xffff;
    return NV_SUCCESS;
}

static int copy(void *to, const void *from, size_t bytes, uint8_t direction) {
    memcpy(to, from, bytes);
    run(&(struct work){.kind = direction == PEER_TO_PEER ? NV_ACTIVITY_PEER_MEMCPY : NV_ACTIVITY_MEMCPY,
                       .bytes = bytes,
                       .direction = direction,
                       .source_kind = direction == HOST_TO_DEVICE ? PAGEABLE : DEVICE,
                       .destination_kind = direction == DEVICE_TO_HOST ? PAGEABLE : DEVICE});
    return NV_SUCCESS;
}

FUNCTION(cuMemcpyHtoD_v2, void *to, const void *from, size_t bytes) {
    ENTER(ID_cuMemcpyHtoD_v2, WORD(to), WORD(from), bytes);
    return copy(to, from, bytes, HOST_TO_DEVICE);
}

FUNCTION(cuMemcpyDtoH_v2, void *to, const void *from, size_t bytes) {
    ENTER(ID_cuMemcpyDtoH_v2, WORD(to), WORD(from), bytes);
    return copy(to, from, bytes, DEVICE_TO_HOST);
}

FUNCTION(cuMemcpyPeer, void *to, void *to_context, const void *from, void *from_context, size_t bytes) {
    ENTER(ID_cuMemcpyPeer, WORD(to), WORD(to_context), WORD(from), WORD(from_context), bytes);
    return copy(to, from, bytes, PEER_TO_PEER);
}

FUNCTION(cuMemsetD8_v2, void *address, int value, size_t bytes) {
    ENTER(ID_cuMemsetD8_v2, WORD(address), value, bytes);
    memset(address, value, bytes);
    run(&(struct work){.kind = NV_ACTIVITY_MEMSET, .bytes = bytes, .destination_kind = DEVICE});
    return NV_SUCCESS;
}
