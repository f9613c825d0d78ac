#pragma once

#include <stdbool.h>
#include <stdint.h>

struct operator_flops_row {
    int64_t start_ns;
};

#define OPERATOR_FLOPS_COLUMNS COLUMN(start_ns)

struct step_flops_row {
    int64_t start_ns;
};

#define STEP_FLOPS_COLUMNS COLUMN(start_ns)
