#pragma once

/* The sources by the names that users choose them with. */

#include "base/clock.h"
#include "base/error.h"

#include <stdbool.h>

enum source_id {
    SOURCE_ID_KERNELS,
    SOURCE_ID_CUDA,
    SOURCE_ID_PYTHON,
    SOURCE_ID_STEPS,
    SOURCE_ID_METRICS,
    SOURCE_ID_TORCH,
    SOURCE_ID_NVTX,
    SOURCE_ID_SHAPES,
    SOURCE_ID_PYCALLS,
    SOURCE_ID_CPU,
    SOURCE_ID_SYSCALLS,
    SOURCE_ID_NET,
    SOURCE_ID_CODE,
    SOURCE_ID_MEMORY,
    SOURCE_ID_COUNT,
};

/* What `--step-at` begins with, unless it names a Python function. */
#define STEP_AT_NVTX "nvtx:"
#define STEP_AT_SYMBOL "symbol:"

#define DEFAULT_DURATION_NS (5 * SECOND_NS)
#define DEFAULT_STEP_TIMEOUT_NS (30 * SECOND_NS)

struct source_choice {
    bool wanted[SOURCE_ID_COUNT];
};

/* Ends with NULL. */
extern const char *const source_presets[];

const char *source_name(enum source_id source);
/* Whether a source that is on shows that the process was reached. Counters can be read of any. */
bool source_tells_what_ran(enum source_id source, int64_t events);
/* Whether all that were chosen are like counters. */
bool sources_read_any_process(const struct source_choice *choice);
/* Whether it records only in the bursts of a capture with a budget. */
bool source_rests(enum source_id source);
int sources_check_for_budget(const struct source_choice *choice, struct error *err);
/* The one that stores spans of this category, or SOURCE_ID_COUNT. */
enum source_id source_of_spans(const char *category);
/* `with` and `without` are comma-separated names. They and the preset may be NULL, for none. */
int sources_choose(const char *preset, const char *with, const char *without, struct source_choice *choice,
                   struct error *err);
/* Adds the source that `--step-at` needs beside `steps`. -1 if the text has none of its forms. */
int sources_take_step_at(const char *step_at, struct source_choice *choice);
