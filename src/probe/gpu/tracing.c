#include "probe/gpu/tracing.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/gate.h"
#include "probe/gpu/vendor.h"
#include "probe/lifecycle.h"
#include <stdio.h>

/* For calls that entered the driver before the gate was there, and so are not counted. */
#define GATE_SETTLE_NS (100 * MILLISECOND_NS)
#define FLUSH_INTERVAL_NS (200 * MILLISECOND_NS)
#define POLL_NS (50 * MICROSECOND_NS)

/* The job is held for at most `hold_ns` at a time, and then runs for as long again. Ranks that wait on each
 * other's collectives get free that way. */
struct patience {
    int64_t hold_ns, total_ns;
};

static const struct patience start_patience = {100 * MILLISECOND_NS, 2 * SECOND_NS};
static const struct patience stop_patience = {1 * SECOND_NS, 4 * SECOND_NS};

static const struct gpu_vendor *const vendors[] = {&nvidia_vendor};

enum stage { STAGE_NO_DRIVER, STAGE_GATED, STAGE_PREPARED, STAGE_ON, STAGE_GIVEN_UP };

static struct {
    enum stage stage;
    const struct gpu_vendor *vendor;
    int64_t gated_ns, next_flush_ns;
} tracing;

static const char *describe_obstacle(enum gate_obstacle obstacle) {
    if (obstacle == GATE_OPEN_CAPTURE)
        return "a graph capture stayed open";
    return obstacle == GATE_CALL_IN_FLIGHT ? "a call into the GPU driver did not return"
                                           : "GPU work that was queued did not finish";
}

static int64_t held_since(int64_t earliest_ns) {
    int64_t first_ns = gate_first_held_ns();
    return first_ns ? clock_now_ns() - (first_ns > earliest_ns ? first_ns : earliest_ns) : 0;
}

static bool must_give_up(enum gate_purpose purpose, int64_t deadline_ns) {
    return clock_now_ns() > deadline_ns || lifecycle_job_is_exiting() ||
           (purpose == GATE_FOR_START && session->orders.stop);
}

static void keep_collecting_for(int64_t span_ns) {
    clock_sleep_ns(span_ns);
    if (tracing.stage == STAGE_ON)
        tracing.vendor->collect(false);
}

/* Returns NULL with the gate closed, and for a stop the GPU drained; else what stood in the way. */
static const char *close_gate(enum gate_purpose purpose, struct patience patience) {
    int64_t deadline_ns = clock_now_ns() + patience.total_ns;
    enum gate_obstacle obstacle = GATE_NO_OBSTACLE;
    do {
        gate_start_closing();
        bool closed = false;
        do {
            if (!closed) {
                obstacle = gate_try_close(purpose);
                closed = obstacle == GATE_NO_OBSTACLE;
            }
            if (closed && (purpose == GATE_FOR_START || tracing.vendor->is_drained()))
                return NULL;
            keep_collecting_for(POLL_NS);
        } while (held_since(0) < patience.hold_ns && !must_give_up(purpose, deadline_ns));
        gate_open();
        for (int64_t until = clock_now_ns() + patience.hold_ns;
             clock_now_ns() < until && !must_give_up(purpose, deadline_ns);)
            keep_collecting_for(MILLISECOND_NS);
    } while (!must_give_up(purpose, deadline_ns));
    return describe_obstacle(obstacle);
}

static void enter_stage(enum stage stage, enum probe_phase phase) {
    tracing.stage = stage;
    session->phase = phase;
}

static void give_up(void) {
    hook_remove_all();
    gate_reset();
    enter_stage(STAGE_GIVEN_UP, PROBE_WATCHING);
}

static void begin_recording(void) {
    tracing.vendor->resume();
    session->status.gpu_reason[0] = '\0';
    session->status.start_ns = clock_now_ns();
    tracing.next_flush_ns = session->status.start_ns + FLUSH_INTERVAL_NS;
}

static void look_for_driver(void) {
    for (size_t i = 0; i < sizeof vendors / sizeof *vendors; i++) {
        if (!vendors[i]->is_loaded())
            continue;
        tracing.vendor = vendors[i];
        tracing.gated_ns = clock_now_ns();
        if (tracing.vendor->install_gate(session->status.gpu_reason))
            tracing.stage = STAGE_GATED;
        else
            give_up();
        return;
    }
    channel_explain(session->status.gpu_reason, "the process uses no GPU: it has not loaded the CUDA driver");
    session->phase = PROBE_WATCHING;
}

static void prepare_once_initialised(void) {
    if (!tracing.vendor->is_initialised()) {
        channel_explain(session->status.gpu_reason,
                        "the process uses no GPU: it has loaded the driver, but not initialised it");
        session->phase = PROBE_WATCHING;
        return;
    }
    channel_explain(session->status.gpu_reason,
                    "the capture ended before GPU tracing had started; record for longer");
    enter_stage(STAGE_PREPARED, PROBE_STARTING);
    lifecycle_guard_exit();
    tracing.vendor->describe_devices(session->status.devices);
    if (!tracing.vendor->prepare(session->status.gpu_reason))
        give_up();
}

static void try_to_start(void) {
    const char *obstacle = close_gate(GATE_FOR_START, start_patience);
    if (obstacle) {
        channel_explain(session->status.gpu_reason, "GPU tracing could not start safely: %s; try again",
                        obstacle);
        session->phase = PROBE_WATCHING;
        return;
    }
    int64_t t0 = clock_now_ns();
    bool started = tracing.vendor->start(session->status.gpu_reason);
    if (started)
        begin_recording();
    if (session->orders.experiment & 128)
        fprintf(stderr, "start took %ld us\n", (clock_now_ns() - t0) / 1000);
    session->status.start_pause_ns = held_since(0);
    gate_open();
    lifecycle_guard_exit();
    if (started)
        enter_stage(STAGE_ON, PROBE_TRACING);
    else
        give_up();
}

void gpu_tracing_begin(void) {
    gate_exempt_this_thread();
    const uint32_t *wanted = session->orders.wanted;
    if (tracing.stage == STAGE_ON) {
        begin_recording();
        session->phase = PROBE_TRACING;
    } else if (wanted[PROBE_SOURCE_KERNELS] || wanted[PROBE_SOURCE_CALLS]) {
        enter_stage(STAGE_NO_DRIVER, PROBE_STARTING);
    } else {
        enter_stage(STAGE_GIVEN_UP, PROBE_WATCHING);
    }
}

static void collect(void) {
    bool flush = clock_now_ns() >= tracing.next_flush_ns && !(session->orders.experiment & 32);
    tracing.vendor->collect(flush);
    if (!flush)
        return;
    tracing.vendor->describe_devices(session->status.devices);
    tracing.next_flush_ns = clock_now_ns() + FLUSH_INTERVAL_NS;
}

bool gpu_tracing_tick(void) {
    if (tracing.stage == STAGE_NO_DRIVER)
        look_for_driver();
    if (tracing.stage == STAGE_GATED)
        prepare_once_initialised();
    if (tracing.stage == STAGE_PREPARED && clock_now_ns() >= tracing.gated_ns + GATE_SETTLE_NS)
        try_to_start();
    if (tracing.stage != STAGE_ON)
        return true;
    collect();
    if (!tracing.vendor->is_wanted_by_job())
        return true;
    channel_explain(
        session->status.gpu_reason,
        "the job started a profiler of its own, such as torch.profiler, so gputap handed CUPTI over "
        "to it; later GPU work is missing here");
    return false;
}

static void stop_tracer(void) {
    struct session_status *status = &session->status;
    tracing.vendor->collect(true);
    const char *obstacle = close_gate(GATE_FOR_STOP, stop_patience);
    int64_t drained_ns = clock_now_ns();
    status->end_ns = drained_ns;
    if (obstacle) {
        tracing.vendor->abandon();
        if (!lifecycle_job_is_exiting())
            channel_explain(status->detach_note,
                            "GPU tracing is still on, which can slow the job: it could not be removed safely "
                            "because %s. The probe keeps trying by itself",
                            obstacle);
        return;
    }
    status->drain_ns = held_since(0);
    tracing.vendor->stop();
    status->stop_pause_ns = held_since(drained_ns);
    gate_open();
    if (session->orders.experiment & 128)
        fprintf(stderr, "stop took %ld us, drain %ld us\n", (clock_now_ns() - drained_ns) / 1000,
                status->drain_ns / 1000);
    tracing.stage = STAGE_GIVEN_UP;
    tracing.vendor->describe_devices(status->devices);
}

void gpu_tracing_stop(void) {
    if (tracing.stage == STAGE_ON)
        stop_tracer();
    if (tracing.stage == STAGE_ON)
        return;
    hook_remove_all();
    gate_reset();
}

bool gpu_tracing_is_on(void) {
    return tracing.stage == STAGE_ON;
}

void gpu_tracing_discard(void) {
    tracing.vendor->collect(false);
}

void gpu_tracing_forget(void) {
    tracing.stage = STAGE_GIVEN_UP;
    gate_reset();
}
