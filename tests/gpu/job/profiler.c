/* The job's own profiler: a library that is linked to CUPTI, as PyTorch's is. */

#include "cupti_api.h"

#include <stdlib.h>

#define BUFFER_SIZE (1 << 20)

static int64_t started_ns;
static long kernels;

static void ignore_call(void *user, uint32_t domain, uint32_t id, const struct nv_callback_data *data) {
    (void)user, (void)domain, (void)id, (void)data;
}

static void lend_buffer(uint8_t **buffer_ret, size_t *size_ret, size_t *max_records_ret) {
    *buffer_ret = malloc(BUFFER_SIZE);
    *size_ret = BUFFER_SIZE;
    *max_records_ret = 0;
}

/* It sets no clock, so it counts only kernels that are timed on CUPTI's default one. */
static void count_kernels(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (const uint32_t *kind = NULL; cuptiActivityGetNextRecord(buffer, used, &kind) == NV_SUCCESS;)
        kernels += (int64_t)((const struct nv_kernel_activity *)kind)->start >= started_ns;
    free(buffer);
}

long profiler_start(void) {
    void *subscriber;
    started_ns = clock_read_ns(CLOCK_REALTIME) - 60 * SECOND_NS;
    kernels = 0;
    return cuptiSubscribe(&subscriber, ignore_call, NULL) ||
           cuptiActivityRegisterCallbacks(lend_buffer, count_kernels) ||
           cuptiActivityEnable(NV_ACTIVITY_CONCURRENT_KERNEL);
}

long profiler_stop(void) {
    cuptiActivityFlushAll(NV_FLUSH_FORCED);
    cuptiFinalize();
    return kernels;
}
