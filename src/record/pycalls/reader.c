/* The source `pycalls`: the probe's calls and collections become spans, named as torch.profiler names them.
 */

#include "base/cleanup.h"
#include "observe/python/locate.h"
#include "record/probe_rows.h"
#include "store/pycalls/rows.h"
#include "store/row_list.h"

#include <sys/param.h>

#define BATCH 4096
/* Past these, memory stays flat: functions are stored again under new ids, and modules get no number. */
#define MAX_REMEMBERED_FUNCTIONS 200000
#define MAX_NUMBERED_MODULES 65536

/* What the calls of one function or module have in common. */
struct callee_key {
    uint64_t details;
    uint32_t name, kind;
};

struct callee {
    uint32_t name, frame_id;
};

struct pycalls_state {
    struct probe_rows *rows;
    uint64_t position;
    int64_t latest_ns;
    struct tally functions, modules; /* a callee for each callee_key */
    struct tally instance_counts;    /* by the name of a module's class */
    int32_t last_inner_tid;
    pid_t last_tid;
    uint32_t call_category, collection_category;
};

static void *open_reader(struct probe_rows *rows) {
    struct pycalls_state *state = must_calloc(1, sizeof *state);
    state->rows = rows;
    return state;
}

static char *read_name(const struct pycalls_state *state, uint32_t offset) {
    AUTO_FREE char *text = probe_rows_text(state->rows, offset);
    return must_format("%.*s", PYCALLS_LONGEST_NAME, *text ? text : "(unnamed)");
}

static struct callee store_function(struct target *target, const char *label, const char *function,
                                    const char *file, int32_t line) {
    struct python_stack_row frame = {.function = spool_intern_plain(target->stream, function),
                                     .file = spool_intern_plain(target->stream, file),
                                     .first_line = line,
                                     .line = line};
    return (struct callee){spool_intern_plain(target->stream, label), target_add_frame(target, frame)};
}

static struct callee new_function(struct pycalls_state *state, const struct pycall *call) {
    struct target *target = state->rows->target;
    if (call->kind == PYCALL_COLLECTION) {
        AUTO_FREE char *label = must_format("garbage collection, generation %u", call->generation);
        return store_function(target, label, label, GC_FILE, 0);
    }
    AUTO_FREE char *function = read_name(state, call->name);
    AUTO_FREE char *file = read_name(state, call->file);
    int32_t line = MAX(call->first_line, 0);
    AUTO_FREE char *label = must_format("%s(%d): %s", file, line, function);
    return store_function(target, label, function, file, line);
}

static struct callee new_module(struct pycalls_state *state, const struct pycall *call, bool is_numbered) {
    AUTO_FREE char *type = read_name(state, call->name);
    AUTO_FREE char *label = is_numbered
                                ? must_format("nn.Module: %s_%u", type,
                                              (*TALLY_ROW(&state->instance_counts, uint32_t, call->name))++)
                                : must_format("nn.Module: %s", type);
    return (struct callee){.name = spool_intern_plain(state->rows->target->stream, label)};
}

static struct callee find_callee(struct pycalls_state *state, const struct pycall *call) {
    struct callee_key key = {call->kind == PYCALL_COLLECTION ? call->generation : call->instance, call->name,
                             call->kind};
    bool is_module = call->kind == PYCALL_MODULE;
    struct tally *known = is_module ? &state->modules : &state->functions;
    const struct callee *callee = TALLY_FIND(known, struct callee, key);
    if (callee)
        return *callee;
    if (is_module && known->rows.count == MAX_NUMBERED_MODULES)
        return new_module(state, call, false);
    if (known->rows.count == MAX_REMEMBERED_FUNCTIONS)
        tally_free(known);
    struct callee made = is_module ? new_module(state, call, true) : new_function(state, call);
    return *TALLY_ROW(known, struct callee, key) = made;
}

static uint32_t store_collection_args(struct spool_stream *stream, const struct pycall *call) {
    AUTO_FREE char *json =
        must_format("{\"generation\":%u,\"collected\":%u}", call->generation, call->collected);
    return spool_add_args(stream, json, strlen(json));
}

/* Returns how many spans it has stored. */
static int store_call(struct pycalls_state *state, const struct pycall *call, int64_t end_ns) {
    struct probe_rows *rows = state->rows;
    struct spool_stream *stream = rows->target->stream;
    bool is_collection = call->kind == PYCALL_COLLECTION;
    if (!probe_times_are_valid(call->start_ns, end_ns) || call->kind >= PYCALL_KIND_COUNT ||
        (is_collection && call->generation >= GC_GENERATIONS)) {
        rows->rejected[PROBE_SOURCE_PYCALLS]++;
        return 0;
    }
    if (!state->call_category) {
        state->call_category = spool_intern_plain(stream, "python_function");
        state->collection_category = spool_intern_plain(stream, "gc");
    }
    if (!state->last_tid || call->inner_tid != state->last_inner_tid)
        state->last_tid = probe_rows_tid(rows, state->last_inner_tid = call->inner_tid);
    struct callee callee = find_callee(state, call);
    state->latest_ns = MAX(state->latest_ns, end_ns);
    spool_add_row(stream, TABLE_SPANS,
                  &(struct span_row){
                      .start_ns = call->start_ns - rows->clock_offset_ns,
                      .end_ns = end_ns - rows->clock_offset_ns,
                      .name = callee.name,
                      .category = is_collection ? state->collection_category : state->call_category,
                      .kind = call->kind == PYCALL_MODULE ? SPAN_MODULE : SPAN_PYTHON,
                      .tid = state->last_tid,
                      .stack_id = callee.frame_id,
                      .args = is_collection ? store_collection_args(stream, call) : 0,
                  });
    return 1;
}

static bool drain(void *context) {
    struct pycalls_state *state = context;
    struct pycall_record record;
    int count = 0, stored = 0;
    for (; count < BATCH && ring_read(RING_OF(state->rows->session->pycalls.ring), &state->position, &record);
         count++)
        stored += store_call(state, &record.call, record.end_ns);
    state->rows->target->events[SOURCE_ID_PYCALLS] += stored;
    return count == BATCH;
}

/* A hook that was running as the capture ended may have stamped a later time than the end. */
static void close_open_calls(struct pycalls_state *state, int64_t end_ns) {
    struct probe_rows *rows = state->rows;
    end_ns = MAX(end_ns + rows->clock_offset_ns, state->latest_ns);
    for (size_t i = 0; i < PYCALLS_MOST_OPEN; i++) {
        struct pycall call = rows->session->pycalls.open[i];
        if (call.start_ns && call.start_ns <= end_ns)
            rows->target->events[SOURCE_ID_PYCALLS] += store_call(state, &call, end_ns);
    }
}

static void close_reader(void *context, int64_t end_ns) {
    struct pycalls_state *state = context;
    if (state->rows->session->sources[PROBE_SOURCE_PYCALLS].start_ns)
        close_open_calls(state, end_ns);
    tally_free(&state->functions);
    tally_free(&state->modules);
    tally_free(&state->instance_counts);
    free(state);
}

static bool is_free_threaded(const struct process *process, const struct python_runtime *runtime) {
    uint64_t header[3]; /* of _Py_DebugOffsets: a cookie, the version, and this */
    return runtime->layout.has_debug_offsets &&
           process_read(process, runtime->address, header, sizeof header) && header[2];
}

static void check(const struct process *process, check_list *checks) {
    if (!process) {
        check_add(checks, "pycalls", true, must_strdup("for CPython 3.8 to 3.14, with a GIL"));
        return;
    }
    struct python_runtime runtime;
    struct error err;
    enum python_search search = python_locate(process, &runtime, &err);
    const char *problem = search == PYTHON_ABSENT               ? "the process does not run Python"
                          : search == PYTHON_UNSUPPORTED        ? err.message
                          : is_free_threaded(process, &runtime) ? "a free-threaded Python can only be sampled"
                                                                : NULL;
    check_add(checks, "pycalls", !problem,
              must_strdup(problem ? problem : "every Python call and garbage collection can be traced"));
}

const struct probe_reader pycalls_reader = {open_reader, drain, close_reader, check, NULL};
