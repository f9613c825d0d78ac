#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "record/probe_rows.h"

static void *open_reader(struct probe_rows *rows) {
    return NULL;
}

static bool drain(void *state) {
    return false;
}

static void close_reader(void *state, int64_t end_ns) {}

static void check(const struct process *process, check_list *checks) {}

const struct probe_reader torch_reader = {open_reader, drain, close_reader, check};
