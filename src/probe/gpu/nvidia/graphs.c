#include "probe/gpu/nvidia/graphs.h"

#include "probe/gpu/gate.h"
#include "probe/gpu/nvidia/abi.h"
#include "probe/gpu/nvidia/driver.h"
#include "probe/gpu/turns.h"

#include <fnmatch.h>
#include <stdatomic.h>

/* cuLaunchKernel's ninth argument. */
#define STREAM_STACK_WORD 2

static _Atomic bool used, takes_turns;
static _Atomic int open_captures, gate_generation;

static uint64_t take_turn(const struct hook_call *call) {
    return takes_turns ? turns_forward(call) : hook_forward(call);
}

static uint64_t use_graph(const struct hook_call *call) {
    if (!used)
        used = true;
    return take_turn(call);
}

static uint64_t begin_capture(const struct hook_call *call) {
    uint64_t result = use_graph(call);
    if ((int)result == NV_SUCCESS)
        open_captures++;
    return result;
}

/* Whatever the result: a capture that has failed ends too. */
static uint64_t end_capture(const struct hook_call *call) {
    int open = open_captures;
    while (open > 0 && !atomic_compare_exchange_weak(&open_captures, &open, open - 1))
        continue;
    return use_graph(call);
}

/* A capture that began before the gate was there shows in the first launch that its thread makes. */
static uint64_t launch_kernel(const struct hook_call *call) {
    static _Thread_local int asked_generation;
    uint64_t stream = call->stack->words[STREAM_STACK_WORD];
    if (stream > NV_STREAM_LEGACY && asked_generation != gate_generation) {
        asked_generation = gate_generation;
        int is_capturing = 0, none = 0;
        if (driver.is_capturing(stream, &is_capturing) == NV_SUCCESS && is_capturing) {
            used = true;
            atomic_compare_exchange_strong(&open_captures, &none, 1);
        }
    }
    return hook_forward(call);
}

#define GATED(inner)                                             \
    static uint64_t pass_##inner(const struct hook_call *call) { \
        return gate_pass_to(inner, call);                        \
    }

GATED(take_turn)
GATED(use_graph)
GATED(begin_capture)
GATED(end_capture)
GATED(launch_kernel)

hook_handler *graphs_handler_for(const char *name) {
    /* The first match wins. */
    static const struct {
        const char *pattern;
        hook_handler *handler;
    } routes[] = {
        {"cuGraphLaunch*", pass_use_graph},
        {"cuGraphUpload*", pass_use_graph},
        {"cuGraph[!i]*", pass_take_turn}, /* not cuGraphics */
        {"cuStreamBeginCapture*", pass_begin_capture},
        {"cuStreamEndCapture*", pass_end_capture},
        {"cuLaunchKernel", pass_launch_kernel},
        {"cuLaunchKernel_ptsz", pass_launch_kernel},
    };
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (fnmatch(routes[i].pattern, name, 0) == 0)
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
    gate_generation++;
}

void graphs_admit_one_at_a_time(void) {
    takes_turns = true;
}
