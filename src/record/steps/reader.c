#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "record/steps/ranges.h"

static void *open_reader(struct probe_rows *rows) {
    return NULL;
}

static bool drain(void *state) {
    return false;
}

static void close_reader(void *state, int64_t end_ns) {}

static void check(const struct process *process, check_list *checks) {}

const struct probe_reader steps_reader = {open_reader, drain, close_reader, check};

void steps_see_range(struct probe_rows *rows, const struct span_row *range) {}
