/* The double of libroctx64.so. */

#include "rocm.h"

static tracer *_Atomic report;

void roctxRegisterTracerCallback(tracer *function) {
    atomic_store_explicit(&report, function, memory_order_relaxed);
}

static uint64_t tell(uint32_t operation, const char *message, uint64_t id) {
    tracer *function = report;
    if (function)
        function(AMD_DOMAIN_ROCTX, operation, &(struct amd_roctx_data){message, id});
    return id;
}

void roctxMarkA(const char *message) {
    tell(AMD_ROCTX_MARK, message, 0);
}

int roctxRangePushA(const char *message) {
    return (int)tell(AMD_ROCTX_PUSH, message, 0);
}

int roctxRangePop(void) {
    return (int)tell(AMD_ROCTX_POP, NULL, 0);
}

uint64_t roctxRangeStartA(const char *message) {
    static _Atomic uint64_t last_id;
    return tell(AMD_ROCTX_START, message, ++last_id);
}

void roctxRangeStop(uint64_t id) {
    tell(AMD_ROCTX_STOP, NULL, id);
}
