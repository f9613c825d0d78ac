#include "probe/gpu/nvidia/graphs.h"

#include "probe/gpu/gate.h"
#include "probe/gpu/nvidia/abi.h"

#include <stdatomic.h>
#include <string.h>

static _Atomic bool used;
static _Atomic int open_captures;

static uint64_t launch(const struct hook_call *call) {
    if (!used)
        used = true;
    return hook_forward(call);
}

static uint64_t begin_capture(const struct hook_call *call) {
    uint64_t result = launch(call);
    if ((int)result == NV_SUCCESS)
        open_captures++;
    return result;
}

/* Whatever the result: a capture that has failed ends too. */
static uint64_t end_capture(const struct hook_call *call) {
    int open = open_captures;
    while (open > 0 && !atomic_compare_exchange_weak(&open_captures, &open, open - 1))
        continue;
    return launch(call);
}

static uint64_t pass_launch(const struct hook_call *call) {
    return gate_pass_to(launch, call);
}

static uint64_t pass_begin_capture(const struct hook_call *call) {
    return gate_pass_to(begin_capture, call);
}

static uint64_t pass_end_capture(const struct hook_call *call) {
    return gate_pass_to(end_capture, call);
}

hook_handler *graphs_handler_for(const char *name) {
    static const struct {
        const char *prefix;
        hook_handler *handler;
    } routes[] = {{"cuGraphLaunch", pass_launch},
                  {"cuGraphUpload", pass_launch},
                  {"cuStreamBeginCapture", pass_begin_capture},
                  {"cuStreamEndCapture", pass_end_capture}};
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (strncmp(name, routes[i].prefix, strlen(routes[i].prefix)) == 0)
            return routes[i].handler;
    return NULL;
}

bool graphs_are_used(void) {
    return used;
}

bool graphs_capture_is_open(void) {
    return open_captures > 0;
}

void graphs_forget_captures(void) {
    open_captures = 0;
}
