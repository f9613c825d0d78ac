/* Records kernels with CUPTI and throws the records away, to show what CUPTI costs by itself. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { ACTIVITY_KIND_CONCURRENT_KERNEL = 10, FLUSH_FORCED = 1, BUFFER_BYTES = 1 << 20 };

typedef void request_buffer_fn(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void return_buffer_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

static void *cupti;

static void request_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void return_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

/* Returns 0, CUPTI's error, or -1 if the library is not CUPTI. */
int bare_cupti_start(const char *cupti_path) {
    cupti = dlopen(cupti_path, RTLD_NOW);
    if (!cupti)
        return -1;
    int (*register_callbacks)(request_buffer_fn *, return_buffer_fn *) =
        dlsym(cupti, "cuptiActivityRegisterCallbacks");
    int (*enable)(int kind) = dlsym(cupti, "cuptiActivityEnable");
    if (!register_callbacks || !enable)
        return -1;
    int status = register_callbacks(request_buffer, return_buffer);
    return status ? status : enable(ACTIVITY_KIND_CONCURRENT_KERNEL);
}

/* Only while the GPU is idle, and no other thread uses it. */
int bare_cupti_stop(void) {
    int (*flush)(uint32_t flags) = dlsym(cupti, "cuptiActivityFlushAll");
    int (*finalize)(void) = dlsym(cupti, "cuptiFinalize");
    int status = flush(FLUSH_FORCED);
    return status ? status : finalize();
}
