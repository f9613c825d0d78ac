#pragma once

#include <stdbool.h>
#include <stdint.h>

struct syscall_row {
    int64_t start_ns;
};

#define SYSCALL_COLUMNS COLUMN(start_ns)

struct connection_sample_row {
    int64_t start_ns;
};

#define CONNECTION_SAMPLE_COLUMNS COLUMN(start_ns)

struct syscall_summary_row {
    int64_t start_ns;
};

#define SYSCALL_SUMMARY_COLUMNS COLUMN(start_ns)

struct connection_summary_row {
    int64_t start_ns;
};

#define CONNECTION_SUMMARY_COLUMNS COLUMN(start_ns)
