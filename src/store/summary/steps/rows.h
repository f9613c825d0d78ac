#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One per step. */
struct step_summary_row {
    int64_t start_ns, end_ns;
};

#define STEP_SUMMARY_COLUMNS COLUMN(start_ns), COLUMN(end_ns)
