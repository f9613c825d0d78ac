#include "probe/sources.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/thread.h"

_Thread_local struct probe_thread this_thread;

static const struct host_source *const sources[PROBE_SOURCE_COUNT] = {
    [PROBE_SOURCE_TORCH] = &torch_source,     [PROBE_SOURCE_NVTX] = &nvtx_source,
    [PROBE_SOURCE_PYCALLS] = &pycalls_source, [PROBE_SOURCE_MEMORY] = &memory_source,
    [PROBE_SOURCE_STEPS] = &steps_source,
};

static bool has_ticked[PROBE_SOURCE_COUNT];

static void rest(enum probe_source id) {
    if (!has_ticked[id])
        return;
    sources[id]->stop();
    has_ticked[id] = false;
    session->sources[id].end_ns = clock_now_ns();
}

void host_sources_tick(bool is_rest) {
    for (int id = FIRST_HOST_SOURCE; id < PROBE_SOURCE_COUNT; id++) {
        if (!sources[id] || !session->orders.wanted[id])
            continue;
        struct source_status *status = &session->sources[id];
        if (is_rest && session->orders.rests[id] && (status->start_ns || *status->reason)) {
            rest(id);
            continue;
        }
        if (!has_ticked[id])
            status->end_ns = 0;
        has_ticked[id] = true;
        sources[id]->tick();
    }
}

/* Steps first, so that none holds the time that stopping the others takes. */
void host_sources_stop(void) {
    for (int id = PROBE_SOURCE_COUNT - 1; id >= FIRST_HOST_SOURCE; id--) {
        session->sources[id].end_ns = clock_now_ns();
        if (sources[id] && has_ticked[id])
            sources[id]->stop();
        has_ticked[id] = false;
    }
}

void host_sources_forget(void) {
    this_thread.tid = 0;
    for (int id = FIRST_HOST_SOURCE; id < PROBE_SOURCE_COUNT; id++) {
        if (sources[id])
            sources[id]->forget();
        has_ticked[id] = false;
    }
}
