#include "probe/channel.h"
#include "probe/gpu/gate.h"
#include "probe/gpu/nvidia/activity.h"
#include "probe/gpu/nvidia/calls.h"
#include "probe/gpu/nvidia/cupti.h"
#include "probe/gpu/nvidia/driver.h"
#include "probe/gpu/nvidia/graphs.h"
#include "probe/gpu/nvidia/marks.h"
#include "probe/gpu/rivals.h"
#include "probe/gpu/vendor.h"

static void *subscriber;
static bool sending_kernels;
/* A forced flush takes the records of unfinished work, and with them CUPTI's knowledge of it. */
static enum { WORK_TRACKED, WORK_UNTRACKED, WORK_MARKED } unfinished_work;

/* The calls that claim CUPTI or change its settings. Those that only ask are no conflict. */
static const char *const claims[] = {"cuptiSubscribe",
                                     "cuptiFinalize",
                                     "cuptiActivityRegister",
                                     "cuptiActivityEnable",
                                     "cuptiActivityDisable",
                                     "cuptiActivitySet",
                                     NULL};

/* It calls nothing of CUPTI that would set CUPTI up: that must happen behind the gate. */
static bool prepare(char *why) {
    if (!cupti_load(why) || !activity_prepare(why))
        return false;
    if (!cupti_is_safe_with_graphs())
        graphs_admit_one_at_a_time();
    calls_prepare();
    channel_prefault(&session->call_ring, sizeof session->call_ring);
    rivals_watch("cupti", claims);
    return true;
}

/* False if CUPTI could only be switched off. */
static bool remove_cupti(void) {
    bool may_finalize = cupti_is_safe_with_graphs() || !graphs_are_used();
    if (may_finalize) {
        /* With the kinds still enabled: disabling them first kills a job that has graphs. */
        cupti.finalize();
    } else {
        activity_disable();
        cupti.flush(NV_FLUSH_FORCED);
        cupti.unsubscribe(subscriber);
    }
    activity_release();
    return may_finalize;
}

static bool start(char *why) {
    int result = cupti.subscribe(&subscriber, calls_on_callback, NULL);
    if (result == NV_CUPTI_ANOTHER_SUBSCRIBER) {
        channel_explain(why,
                        "another profiler holds CUPTI, which serves one at a time: torch.profiler, Nsight or "
                        "cuda-gdb; record again once it has ended. torch.profiler keeps CUPTI after it ends, "
                        "unless the job has TEARDOWN_CUPTI=1");
        return false;
    }
    if (result == NV_SUCCESS) {
        result = activity_start();
        if (result != NV_SUCCESS)
            remove_cupti();
    }
    if (result != NV_SUCCESS)
        channel_explain(why,
                        "CUPTI refused to start (%s); check that it is no newer than the driver, and that "
                        "the card has free memory",
                        cupti_result_text(result));
    return result == NV_SUCCESS;
}

static void resume(void) {
    sending_kernels = session->orders.wanted[PROBE_SOURCE_KERNELS];
    if (session->orders.wanted[PROBE_SOURCE_CALLS])
        calls_start_sending(subscriber);
}

static void collect(bool flush) {
    size_t dropped = 0;
    if (flush) {
        cupti.flush(NV_FLUSH_FINISHED);
        cupti.count_dropped(NULL, 0, &dropped);
    }
    session->dropped[PROBE_SOURCE_KERNELS] += dropped;
    activity_collect(sending_kernels);
}

/* CUPTI keeps a buffer until all the work in it has finished. Unlike a synchronisation, asking that covers
 * every context, never blocks, and breaks no graph capture. */
static bool is_drained(void) {
    collect(true);
    if (unfinished_work == WORK_UNTRACKED && gate_is_clear() && marks_place())
        unfinished_work = WORK_MARKED;
    if (unfinished_work == WORK_MARKED && marks_are_reached())
        unfinished_work = WORK_TRACKED;
    return unfinished_work == WORK_TRACKED && activity_all_returned();
}

static void abandon(void) {
    calls_stop_sending();
    collect(true);
    if (!activity_all_returned()) {
        marks_release();
        unfinished_work = WORK_UNTRACKED;
    }
    cupti.flush(NV_FLUSH_FORCED);
    collect(true);
    sending_kernels = false;
}

static void stop(char *note) {
    abandon();
    if (!remove_cupti())
        channel_explain(note,
                        "CUPTI is switched off but stays attached, which can slow launches until the job "
                        "restarts: before CUDA 12.6, removing it kills a job that uses CUDA graphs. Run the "
                        "job on CUDA 12.6 or later for a full detach");
}

/* A job that is capturing is not hung, so it can go unmarked. */
static void mark_queued_work(void) {
    marks_place();
}

static void release(void) {
    unfinished_work = WORK_TRACKED;
    marks_release();
    rivals_release();
}

const struct gpu_vendor nvidia_vendor = {
    .driver_name = "the CUDA driver",
    .tracer_name = "CUPTI",
    .is_loaded = driver_is_loaded,
    .install_gate = driver_install_gate,
    .is_initialised = driver_is_initialised,
    .prepare = prepare,
    .may_have_endless_work = marks_are_needed,
    .mark_queued_work = mark_queued_work,
    .is_marked_work_done = marks_are_reached,
    .start = start,
    .resume = resume,
    .collect = collect,
    .is_wanted_by_job = rivals_are_waiting,
    .is_drained = is_drained,
    .stop = stop,
    .abandon = abandon,
    .release = release,
    .describe_devices = driver_describe_devices,
};
