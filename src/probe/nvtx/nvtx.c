#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "probe/channel.h"
#include "probe/sources.h"

static void tick(void) {
    channel_explain(session->sources[PROBE_SOURCE_NVTX].reason, "placeholder");
}

static void nothing(void) {}

const struct host_source nvtx_source = {tick, nothing, nothing};
