#pragma once

/* An import whose sink keeps only a digest of all that it is given, in order. */

#include "base/intern.h"
#include "import/importer.h"

struct sink {
    struct intern_table texts;
    struct process_info process;
    struct device_info device;
    uint64_t digest;
    int64_t gpu_events;
};

/* Zero is a new one. */
struct import {
    struct sink sink;
    int warnings;
};

/* Frees it. */
uint64_t digest_finish(struct import *import);
