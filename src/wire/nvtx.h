#pragma once

/* The part of the session that is the source `nvtx`'s. */

#include "wire/ring.h"

struct nvtx_shared {
    struct ring_counters counters;
};
