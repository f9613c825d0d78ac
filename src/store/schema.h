#pragma once

/* A profile's tables. Adding one is a row struct, an id here, and its columns in schema.c. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum table_id {
    /* What was recorded. A table comes after those that its rows refer to. */
    TABLE_NAMES,
    TABLE_ARGS,
    TABLE_THREADS,
    TABLE_PYTHON_STACKS,
    TABLE_COLLECTIVE_SPECS,
    TABLE_PYTHON_SAMPLES,
    TABLE_SPANS,
    TABLE_COUNTERS,
    TABLE_FLOWS,
    TABLE_API_CALLS,
    TABLE_GPU_EVENTS,
    TABLE_NATIVE_STACKS,
    TABLE_CPU_SAMPLES,
    TABLE_CPU_WAITS,
    TABLE_CPU_TIMES,
    TABLE_SYSCALL_EVENTS,
    TABLE_CONNECTION_SAMPLES,
    TABLE_MEMORY_SETTINGS,
    TABLE_MEMORY_EVENTS,
    TABLE_SOURCE_LINES,
    /* What is derived from it. */
    TABLE_DEVICE_SUMMARY,
    TABLE_KERNEL_SUMMARY,
    TABLE_API_SUMMARY,
    TABLE_PYTHON_SUMMARY,
    TABLE_GPU_GAPS,
    TABLE_IDLE_STACKS,
    TABLE_TRAILING_STACKS,
    TABLE_GAP_SUMMARY,
    TABLE_LATE_HOST_SUMMARY,
    TABLE_HOST_DELAYS,
    TABLE_HOST_EPISODES,
    TABLE_WORK_SPOTS,
    TABLE_SPOT_STACKS,
    TABLE_RANGE_SUMMARY,
    TABLE_KERNEL_ORIGINS,
    TABLE_STEP_SUMMARY,
    TABLE_COLLECTIVE_EVENTS,
    TABLE_KERNEL_SHAPES,
    TABLE_KERNEL_DURATIONS,
    TABLE_CPU_SUMMARY,
    TABLE_CPU_THREADS,
    TABLE_SYSCALL_SUMMARY,
    TABLE_CONNECTION_SUMMARY,
    TABLE_COUNTER_SUMMARY,
    TABLE_OPERATOR_FLOPS,
    TABLE_STEP_FLOPS,
    TABLE_NVTX_SUMMARY,
    TABLE_GC_SUMMARY,
    TABLE_MEMORY_SUMMARY,
    TABLE_MEMORY_MOMENTS,
    TABLE_MEMORY_HOLDERS,
    TABLE_MEMORY_STEPS,
    TABLE_MEMORY_FRAMES,
    /* The timeline's index, which neither a report nor a query reads. */
    TABLE_ZOOM_TRACKS,
    TABLE_ZOOM_NAMES,
    TABLE_ZOOM_PAGES,
    TABLE_ZOOM_SLICES,
    TABLE_COUNT,
};

#define FIRST_SUMMARY_TABLE TABLE_DEVICE_SUMMARY
#define FIRST_ZOOM_TABLE TABLE_ZOOM_TRACKS

enum column_type {
    COLUMN_INT32,
    COLUMN_UINT32,
    COLUMN_INT64,
    COLUMN_UINT64,
    COLUMN_DOUBLE,
    COLUMN_BOOL,
    COLUMN_LABEL, /* an enum in a uint32_t, stored as its label */
    COLUMN_TEXT,
};

struct labels {
    const char *const *texts;
    uint32_t count;
    uint32_t fallback; /* stands for any value or label that this release does not know */
};

struct column {
    const char *name;
    enum column_type type;
    size_t offset;
    const struct labels *labels;
};

struct table {
    const char *name;
    size_t row_size;
    const struct column *columns;
    size_t column_count;
    bool timed;         /* a row begins with its time, by which the table is sorted */
    const char *source; /* the one source whose events its rows are, or NULL */
};

extern const struct table schema[TABLE_COUNT];
extern const struct labels gpu_event_kind_labels, api_call_kind_labels, span_kind_labels, gpu_class_labels,
    gap_thread_labels, gap_cause_labels, range_kind_labels, thread_wait_labels;

static inline uint32_t labels_known(const struct labels *labels, uint32_t value) {
    return value < labels->count ? value : labels->fallback;
}

static inline const char *labels_text(const struct labels *labels, uint32_t value) {
    return labels->texts[labels_known(labels, value)];
}

/* The time by which a table is sorted. Rows that have none stay in the order of their arrival. */
static inline int64_t table_row_time_ns(const struct table *table, const void *row) {
    return table->timed ? *(const int64_t *)row : 0;
}

/* Whether its rows are name_row. In the spool it is one file of texts. */
static inline bool table_holds_texts(enum table_id table) {
    return table == TABLE_NAMES || table == TABLE_ARGS;
}

struct name_row {
    uint32_t id;
    char *text;
};
