#pragma once

#include <stdbool.h>
#include <stdint.h>

struct native_stack_row {
    int64_t start_ns;
};

#define NATIVE_STACK_COLUMNS COLUMN(start_ns)

struct cpu_sample_row {
    int64_t start_ns;
};

#define CPU_SAMPLE_COLUMNS COLUMN(start_ns)

struct cpu_wait_row {
    int64_t start_ns;
};

#define CPU_WAIT_COLUMNS COLUMN(start_ns)

struct cpu_summary_row {
    int64_t start_ns;
};

#define CPU_SUMMARY_COLUMNS COLUMN(start_ns)

struct cpu_thread_row {
    int64_t start_ns;
};

#define CPU_THREAD_COLUMNS COLUMN(start_ns)
