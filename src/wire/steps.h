#pragma once

/* The part of the session that is the source `steps`'s. */

#include "wire/ring.h"

struct steps_shared {
    struct ring_counters counters;
};
