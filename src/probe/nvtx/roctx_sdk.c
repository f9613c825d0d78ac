#include "probe/nvtx/roctx_sdk.h"

#include "base/clock.h"
#include "probe/hook.h"
#include "probe/libraries.h"
#include "probe/nvtx/calls.h"
#include "probe/nvtx/roctx.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#define SCAN_INTERVAL_NS SECOND_NS
/* Its ranges are counted from 1, as are libroctx64's and NVTX's. */
#define ID_MARK (UINT64_C(1) << 49)

static struct function {
    const char *name;
    enum nvtx_action action;
    void *code;
} functions[] = {
    {"roctxMarkA", NVTX_MARK, NULL},    {"roctxRangePushA", NVTX_PUSH, NULL},
    {"roctxRangePop", NVTX_POP, NULL},  {"roctxRangeStartA", NVTX_START, NULL},
    {"roctxRangeStop", NVTX_END, NULL}, {0},
};

static void *library;
static int64_t next_scan_ns;

static uint64_t observe(const struct hook_call *call, hook_handler *forward, const void *context) {
    enum nvtx_action action = ((const struct function *)context)->action;
    uint64_t result = forward(call), range_id = action == NVTX_START ? result : call->words[0];
    calls_send_roctx(action, (const char *)call->words[0], action == NVTX_MARK ? 0 : range_id | ID_MARK);
    return result;
}

/* libroctx64 has the same names, and a pointer that is not yet bound may come to lead to either. */
static void observe_if_bound(const char *name, void **slot) {
    for (const struct function *function = functions; function->name; function++)
        if (function->code && *slot == function->code && strcmp(name, function->name) == 0)
            hook_observe(slot, observe, function);
}

bool roctx_sdk_is_loaded(void) {
    char path[PATH_MAX];
    if (!library && libraries_find("librocprofiler-sdk-roctx*.so*", path, sizeof path) &&
        (library = libraries_open(path, RTLD_NOLOAD)))
        for (struct function *function = functions; function->name; function++)
            function->code = libraries_symbol(library, function->name);
    return library;
}

void roctx_sdk_hook(void) {
    if (clock_now_ns() < next_scan_ns || (!next_scan_ns && !roctx_announce()))
        return;
    libraries_each_import("roctx", observe_if_bound);
    next_scan_ns = clock_now_ns() + SCAN_INTERVAL_NS;
}

void roctx_sdk_unhook(void) {
    hook_remove_observer(observe);
    next_scan_ns = 0;
}
