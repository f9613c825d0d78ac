#pragma once

#include <stdbool.h>
#include <stdint.h>

struct counter_summary_row {
    int64_t start_ns;
};

#define COUNTER_SUMMARY_COLUMNS COLUMN(start_ns)
