/* The double of librocprofiler-sdk-roctx.so with no tool: it only counts. */

#include <stdint.h>

static _Thread_local int depth;

void roctxMarkA(const char *message) {
    (void)message;
}

int roctxRangePushA(const char *message) {
    (void)message;
    return depth++;
}

int roctxRangePop(void) {
    return depth ? --depth : -1;
}

uint64_t roctxRangeStartA(const char *message) {
    static _Atomic uint64_t last_id;
    (void)message;
    return ++last_id;
}

void roctxRangeStop(uint64_t id) {
    (void)id;
}
