#include "base/clock.h"
#include "probe/channel.h"
#include "probe/gpu/gate.h"
#include "probe/gpu/nvidia/activity.h"
#include "probe/gpu/nvidia/calls.h"
#include "probe/gpu/nvidia/cupti.h"
#include "probe/gpu/nvidia/driver.h"
#include "probe/gpu/nvidia/rivals.h"
#include "probe/gpu/vendor.h"
#include <stdio.h>

#define X(bit) (session->orders.experiment & (bit))

static void *subscriber;
static bool sending_kernels;

static void on_callback(void *user, uint32_t domain, uint32_t id, const struct nv_callback_data *data) {
    if (X(1) && domain == NV_DOMAIN_RUNTIME && data->site == NV_SITE_ENTER)
        gate_enter_outer_call();
    calls_on_callback(user, domain, id, data);
    if (X(1) && domain == NV_DOMAIN_RUNTIME && data->site != NV_SITE_ENTER)
        gate_leave_outer_call();
}

static bool prepare(char *why) {
    if (!cupti_load(why) || !activity_prepare(why))
        return false;
    calls_prepare();
    if (X(128))
        fprintf(stderr, "flush before start gives %d\n", cupti.flush(0));
    return true;
}

static bool start(char *why) {
    int64_t t0 = clock_now_ns();
    int result = cupti.subscribe(&subscriber, on_callback, NULL);
    if (X(128))
        fprintf(stderr, "subscribe %d took %ld us\n", result, (clock_now_ns() - t0) / 1000);
    if (result == NV_CUPTI_ANOTHER_SUBSCRIBER) {
        channel_explain(why,
                        "another profiler holds CUPTI, which serves one at a time: torch.profiler, Nsight or "
                        "cuda-gdb; record again once it has ended. torch.profiler keeps CUPTI after it ends, "
                        "unless the job has TEARDOWN_CUPTI=1");
        return false;
    }
    if (result == NV_SUCCESS) {
        result = activity_start();
        if (result != NV_SUCCESS) {
            cupti.finalize();
            activity_release();
        }
    }
    if (result != NV_SUCCESS) {
        channel_explain(why,
                        "CUPTI refused to start (%s); check that it is no newer than the driver, and that "
                        "the card has free memory",
                        cupti_result_text(result));
        return false;
    }
    if (X(1))
        cupti.enable_domain(1, subscriber, NV_DOMAIN_RUNTIME);
    rivals_watch();
    driver_check_slots("started");
    return true;
}

static void resume(void) {
    sending_kernels = session->orders.wanted[PROBE_SOURCE_KERNELS];
    if (session->orders.wanted[PROBE_SOURCE_CALLS])
        calls_record(subscriber, true);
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

static bool is_drained(void) {
    if (X(2)) {
        driver_sync_experiment();
        return true;
    }
    collect(true);
    return activity_all_returned();
}

static void flush_everything(void) {
    cupti.flush(NV_FLUSH_FORCED);
    collect(true);
    sending_kernels = false;
}

static void stop(void) {
    driver_check_slots("stopping");
    flush_everything();
    if (X(16))
        calls_record(subscriber, false);
    if (X(64))
        clock_sleep_ns(MILLISECOND_NS);
    /* With the kinds still enabled: disabling them first kills a job that has graphs. */
    int64_t t0 = clock_now_ns();
    int r = cupti.finalize();
    if (r || X(128))
        fprintf(stderr, "finalize %d took %ld us\n", r, (clock_now_ns() - t0) / 1000);
    activity_release();
    rivals_release();
}

static void abandon(void) {
    calls_record(subscriber, false);
    flush_everything();
}

const struct gpu_vendor nvidia_vendor = {
    .is_loaded = driver_is_loaded,
    .install_gate = driver_install_gate,
    .is_initialised = driver_is_initialised,
    .prepare = prepare,
    .start = start,
    .resume = resume,
    .collect = collect,
    .is_wanted_by_job = rivals_are_waiting,
    .is_drained = is_drained,
    .stop = stop,
    .abandon = abandon,
    .describe_devices = driver_describe_devices,
};
