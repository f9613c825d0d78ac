/* AMD's cards, through roctracer. HIP looks at one pointer for its tracer at each call and command, so that
 * can come and go while the job runs. */

#include "probe/channel.h"
#include "probe/gpu/amd/activity.h"
#include "probe/gpu/amd/calls.h"
#include "probe/gpu/amd/orders.h"
#include "probe/gpu/amd/roctracer.h"
#include "probe/gpu/amd/runtime.h"
#include "probe/gpu/rivals.h"
#include "probe/gpu/vendor.h"
#include "probe/memory/driver.h"

static const char *const claims[] = {"roctracer_enable", "roctracer_disable", "roctracer_open_pool",
                                     "roctracer_stop", NULL};

/* What roctracer put in HIP's pointer. */
static void *our_tracer;

static bool prepare(char *why) {
    if (!runtime_bind(why) || !roctracer_load(why))
        return false;
    channel_prefault(&session->call_ring, sizeof session->call_ring);
    rivals_watch("roctracer_", claims);
    return true;
}

/* roctracer clears HIP's pointer, also when another tool has written it since. */
static void disable(void) {
    void *tracer = runtime_tracer();
    hip_calls_disable();
    hip_activity_disable();
    if (tracer != our_tracer)
        runtime_restore_tracer(tracer);
}

static bool start(char *why) {
    if (runtime_tracer()) {
        channel_explain(why,
                        "another profiler receives HIP's calls, which go to one at a time: torch.profiler "
                        "or rocprof. torch.profiler may stay there after it ends; record a job that has not "
                        "run it");
        return false;
    }
    roctracer.start(); /* a profiler that has left may have stopped it */
    int result = hip_calls_enable();
    if (result == AMD_SUCCESS && session->orders.wanted[PROBE_SOURCE_KERNELS])
        result = hip_activity_enable();
    our_tracer = runtime_tracer();
    if (result == AMD_SUCCESS && our_tracer)
        return true;
    disable();
    channel_explain(why,
                    "roctracer did not start on the job's HIP (status %d); check that both are of one ROCm "
                    "release",
                    result);
    return false;
}

static void resume(void) {
    orders_give_up();
    if (session->orders.wanted[PROBE_SOURCE_KERNELS])
        hip_activity_start_sending();
    hip_calls_start_watching();
    memory_driver_announce();
}

static void collect(bool flush) {
    if (hip_calls_were_seen()) {
        runtime_list_devices();
        runtime_describe_devices(session->status.devices);
    }
    if (flush)
        hip_activity_flush();
}

/* A tool may also write HIP's pointer itself, or turn roctracer off through a call that is not hooked. */
static bool is_wanted_by_job(void) {
    return rivals_are_waiting() || runtime_tracer() != our_tracer;
}

static void cut_off(void) {
    hip_calls_stop_watching();
    hip_activity_cut_off();
}

static bool is_drained(void) {
    collect(true);
    return !orders_are_awaited() && hip_activity_has_settled();
}

/* HIP reports work in batches, as when the job waits for it. What it has not reported by now is lost. */
static void stop(char *note) { /* NOLINT(readability-non-const-parameter): nothing remains */
    (void)note;
    disable();
    session->dropped[PROBE_SOURCE_KERNELS] += orders_give_up();
}

const struct gpu_vendor amd_vendor = {
    .driver_name = "HIP",
    .tracer_name = "roctracer",
    .is_loaded = runtime_is_loaded,
    .cut_off = cut_off,
    .is_initialised = runtime_is_initialised,
    .prepare = prepare,
    .start = start,
    .resume = resume,
    .collect = collect,
    .is_wanted_by_job = is_wanted_by_job,
    .is_drained = is_drained,
    .stop = stop,
    .release = rivals_release,
    .describe_devices = runtime_describe_devices,
};
