#pragma once

#include <stdint.h>

#define GC_GENERATIONS 3
/* The file of the frame that stands for a collection. */
#define GC_FILE "<gc>"

/* The garbage collections of one generation. */
struct gc_summary_row {
    int64_t generation, count, total_ns, max_ns;
    int64_t collected; /* objects */
};

#define GC_SUMMARY_COLUMNS \
    COLUMN(generation), COLUMN(count), COLUMN(total_ns), COLUMN(max_ns), COLUMN(collected)
