#include "probe/bursts.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/tracing.h"
#include "probe/sources.h"

static bool end_burst(void) {
    session->burst.until_ns = clock_now_ns();
    host_sources_tick(true);
    gpu_tracing_stop();
    session->burst.off_ns = clock_now_ns();
    session->phase = PROBE_WATCHING;
    return !*session->status.detach_note;
}

static void begin_burst(void) {
    session->burst = (struct burst_times){0};
    gpu_tracing_begin();
}

bool bursts_tick(uint32_t *order) {
    uint32_t next = session->orders.burst;
    bool is_new = next != *order, ends_burst = is_new && !order_is_rest(*order);
    *order = next;
    if (ends_burst && !end_burst())
        return false;
    if (is_new && !order_is_rest(next))
        begin_burst();
    if (!order_is_rest(next) && !gpu_tracing_tick()) {
        end_burst();
        return false;
    }
    /* The other sources would cost the job for nothing while GPU tracing starts. */
    bool is_starting = session->phase == PROBE_STARTING, comes_on = !order_is_rest(next) && !is_starting;
    if (comes_on && !session->burst.began_ns)
        session->burst.began_ns = clock_now_ns();
    host_sources_tick(!comes_on);
    if (comes_on && !session->burst.on_ns)
        session->burst.on_ns = clock_now_ns();
    /* Last: the recorder reads the times once it sees this. */
    if (!is_starting)
        session->obeyed_burst = next;
    return true;
}
