#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "probe/channel.h"
#include "probe/sources.h"

static void tick(void) {
    channel_explain(session->sources[PROBE_SOURCE_TORCH].reason, "placeholder");
    channel_explain(session->sources[PROBE_SOURCE_SHAPES].reason, "placeholder");
}

static void nothing(void) {}

const struct host_source torch_source = {tick, nothing, nothing};
