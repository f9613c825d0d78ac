/* The source `pycalls`: every Python call, and garbage collections. */

#include "probe/channel.h"
#include "probe/python/calls.h"
#include "probe/python/code_names.h"
#include "probe/python/collections.h"
#include "probe/python/hooks.h"
#include "probe/python/keeper.h"
#include "probe/sources.h"

static const char *put_in(void) {
    const char *refusal = python_hooks()->add_use(HOOK_EVERY_CALL);
    if (refusal)
        return refusal;
    collections_put_in();
    /* Last, since the above may let other threads run, and the hooks record only once this has returned. */
    channel_source_started(PROBE_SOURCE_PYCALLS);
    calls_begin();
    return NULL;
}

static void take_out(void) {
    python_hooks()->remove_use(HOOK_EVERY_CALL);
    collections_take_out();
    code_names_release_displaced();
    code_names_forget();
}

static bool is_due(void) {
    return python_hooks()->are_displaced();
}

static void tend(void) {
    python_hooks()->add_use(HOOK_EVERY_CALL);
}

struct tenant calls_tenant = {.put_in = put_in, .take_out = take_out, .is_due = is_due, .tend = tend};

static void tick(void) {
    static uint32_t prefaulted_generation;
    struct source_status *status = &session->sources[PROBE_SOURCE_PYCALLS];
    if (prefaulted_generation != channel_generation && keeper_finds_python()) {
        prefaulted_generation = channel_generation;
        channel_prefault(&session->pycalls, sizeof session->pycalls);
    }
    const char *problem = keeper_tick(&calls_tenant);
    if (status->start_ns)
        return;
    if (problem && *problem)
        channel_explain(status->reason, "%s", problem);
    /* It may have started meanwhile. */
    if (status->start_ns)
        status->reason[0] = '\0';
}

static void stop(void) {
    keeper_stop(&calls_tenant, session->sources[PROBE_SOURCE_PYCALLS].remains);
}

static void forget(void) {
    keeper_forget(&calls_tenant);
}

const struct host_source pycalls_source = {tick, stop, forget};
