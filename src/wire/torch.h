#pragma once

/* The part of the session that is the source `torch`'s. */

#include "wire/ring.h"

struct torch_shared {
    struct ring_counters counters;
};
