#pragma once

/* The part of the session that is the source `pycalls`'s. */

#include "wire/ring.h"

struct pycalls_shared {
    struct ring_counters counters;
};
