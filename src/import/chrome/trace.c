#include "import/chrome/trace.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "import/chrome/event.h"

#include <stdlib.h>
#include <string.h>

/* All are forgotten when there are this many, which keeps memory fixed. */
#define MAX_PATTERNS (1 << 17)
#define MAX_COUNTERS (1 << 18)
#define FIRST_SLOT_BITS 6
#define PREFETCH_EVENTS 6

static void add_counters(struct trace *trace, const struct pattern *pattern, int64_t time_ns) {
    for (uint32_t i = 0; i < pattern->counter_count; i++) {
        struct counter_row row = trace->counters.items[pattern->first_counter + i];
        row.time_ns = time_ns;
        sink_counter(trace->sink, &row);
    }
}

static void add_memory_event(struct trace *trace, const struct pattern *pattern, int64_t time_ns) {
    struct memory_event_row row = trace->memory_events.items[pattern->memory_event - 1];
    row.time_ns = time_ns;
    sink_memory_event(trace->sink, &row);
}

static void lose(struct trace *trace, const struct pattern *pattern) {
    static const enum table_id tables[] = {
        [ACTION_GPU_EVENT] = TABLE_GPU_EVENTS,
        [ACTION_API_CALL] = TABLE_API_CALLS,
        [ACTION_SPAN] = TABLE_SPANS,
        [ACTION_BEGIN] = TABLE_SPANS,
        [ACTION_END] = TABLE_SPANS,
        [ACTION_FLOW] = TABLE_FLOWS,
        [ACTION_COUNTER] = TABLE_COUNTERS,
    };
    sink_lost_time(trace->sink, pattern->memory_event ? TABLE_MEMORY_EVENTS : tables[pattern->action],
                   pattern->name);
}

#define VALUE(variable) (pattern->values[variable] | values[variable])
#define SET_VARIABLES(row)                                                                             \
    (row).start_ns = start_ns, (row).end_ns = end_ns, (row).external_id = VALUE(VARIABLE_EXTERNAL_ID), \
    (row).correlation_id = VALUE(VARIABLE_CORRELATION)

static inline void add_span(struct trace *trace, const struct pattern *pattern, struct span_row *row,
                            const int64_t *values, const char *args) {
    if (row->kind == SPAN_ASYNC || !row->correlation_id)
        row->correlation_id = VALUE(VARIABLE_ID);
    if (pattern->resembles_gpu_event && !trace->lookalikes++)
        trace->first_lookalike = pattern->name;
    if (pattern->action == ACTION_SPAN)
        sink_span(trace->sink, row);
    else if (pattern->action == ACTION_BEGIN)
        open_spans_begin(&trace->open, trace->sink, row, args);
    else
        open_spans_end(&trace->open, trace->sink, row, args);
}

/* `args` are those of a begin or an end, which wait to be joined. */
static inline void add(struct trace *trace, const struct pattern *pattern, const int64_t *values,
                       const char *args) {
    bool waits = !trace->launches.are_needless;
    if (pattern->action <= ACTION_LAUNCH_FLOW) {
        if (waits && pattern->action == ACTION_LAUNCH_FLOW && !pattern->has_lost_time)
            launch_flows_add_point(&trace->launches, pattern->lane, VALUE(VARIABLE_TS), VALUE(VARIABLE_ID));
        return;
    }
    int64_t start_ns = VALUE(VARIABLE_TS), end_ns;
    if (pattern->has_lost_time ||
        __builtin_add_overflow(start_ns, pattern->needs_dur ? VALUE(VARIABLE_DUR) : 0, &end_ns)) {
        lose(trace, pattern);
        return;
    }
    trace->last_ns = end_ns > trace->last_ns ? end_ns : trace->last_ns;
    if (pattern->voter)
        trace->pids.items[pattern->voter - 1].events++;
    if (pattern->action == ACTION_GPU_EVENT) {
        struct gpu_event_row row = pattern->gpu;
        SET_VARIABLES(row);
        if (waits)
            launch_flows_add_row(&trace->launches, trace->sink,
                                 &(struct waiting_row){pattern->lane, false, .gpu = row});
        else
            sink_gpu_event(trace->sink, &row);
    } else if (pattern->action == ACTION_API_CALL) {
        struct api_call_row row = pattern->call;
        SET_VARIABLES(row);
        if (waits)
            launch_flows_add_row(&trace->launches, trace->sink,
                                 &(struct waiting_row){pattern->lane, true, .call = row});
        else
            sink_api_call(trace->sink, &row);
    } else if (pattern->action == ACTION_FLOW) {
        struct flow_row row = pattern->flow;
        row.time_ns = start_ns;
        row.id = VALUE(VARIABLE_ID);
        sink_flow(trace->sink, &row);
    } else if (pattern->action != ACTION_COUNTER) {
        struct span_row row = pattern->span;
        SET_VARIABLES(row);
        add_span(trace, pattern, &row, values, args);
        if (pattern->memory_event)
            add_memory_event(trace, pattern, start_ns);
    }
    add_counters(trace, pattern, start_ns);
}

static inline size_t first_slot(const struct trace *trace, const uint64_t hash[2]) {
    return (hash[0] ^ hash[1]) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - trace->slot_bits);
}

/* The slot that holds the hash, or the free one where it belongs. */
static inline uint32_t *find_slot(const struct trace *trace, const uint64_t hash[2]) {
    for (size_t at = first_slot(trace, hash);; at++) {
        uint32_t *slot = &trace->slots[at & ((1U << trace->slot_bits) - 1)];
        if (!*slot || memcmp(trace->patterns.items[*slot - 1].hash, hash, 2 * sizeof *hash) == 0)
            return slot;
    }
}

bool trace_add_skim(struct trace *trace, const struct skim *skim) {
    uint32_t place = trace->slots ? *find_slot(trace, skim->hash) : 0;
    if (!place || trace->patterns.items[place - 1].generation != trace->generation)
        return false;
    add(trace, &trace->patterns.items[place - 1], skim->values, NULL);
    return true;
}

size_t trace_add_skims(struct trace *trace, const struct skim *skims, size_t count) {
    size_t i = 0;
    for (; trace->slots && i < count; i++) {
        /* The file's bytes keep pushing the patterns out of the cache. */
        if (i + 2 * PREFETCH_EVENTS < count) {
            __builtin_prefetch(&trace->slots[first_slot(trace, skims[i + 2 * PREFETCH_EVENTS].hash)]);
            uint32_t place = trace->slots[first_slot(trace, skims[i + PREFETCH_EVENTS].hash)];
            for (size_t at = 0; place && at < sizeof(struct pattern); at += 64)
                __builtin_prefetch((const char *)&trace->patterns.items[place - 1] + at);
        }
        if (!trace_add_skim(trace, &skims[i]))
            break;
    }
    return i;
}

static void make_room(struct trace *trace) {
    if (trace->patterns.count >= MAX_PATTERNS || trace->counters.count >= MAX_COUNTERS)
        trace->patterns.count = trace->counters.count = trace->memory_events.count = trace->slot_bits = 0;
    if (trace->slot_bits && trace->patterns.count < (size_t)1 << (trace->slot_bits - 2))
        return;
    trace->slot_bits = trace->slot_bits ? trace->slot_bits + 1 : FIRST_SLOT_BITS;
    free(trace->slots);
    trace->slots = must_calloc((size_t)1 << trace->slot_bits, sizeof *trace->slots);
    for (size_t i = 0; i < trace->patterns.count; i++)
        *find_slot(trace, trace->patterns.items[i].hash) = i + 1;
}

enum trace_result trace_add_text(struct trace *trace, struct json_text text, bool is_mended) {
    struct skim skim;
    struct spots spots;
    bool is_skimmed =
        skim_event_and_spots(text.at, text.at + text.size, &skim, &spots) && skim.size == text.size;
    if (is_mended && is_skimmed && trace_add_skim(trace, &skim))
        return TRACE_ADDED;
    struct event event;
    event_parse(text, &event);
    if (!event.phase)
        return event.has_members ? TRACE_NO_EVENT : TRACE_EMPTY_OBJECT;
    make_room(trace);
    struct pattern pattern = {.first_counter = trace->counters.count, .generation = trace->generation};
    bool repeats = pattern_make(trace, &event, &pattern) && is_skimmed && event_agrees(&event, &spots);
    if (!repeats) {
        skim = (struct skim){0};
        spots.count = 0;
    }
    event_read_variables(&event, &spots, &pattern);
    add(trace, &pattern, skim.values, trace->args.size ? trace->args.bytes : NULL);
    if (repeats) {
        memcpy(pattern.hash, skim.hash, sizeof skim.hash);
        *LIST_APPEND(&trace->patterns) = pattern;
        *find_slot(trace, skim.hash) = trace->patterns.count;
    } else {
        trace->counters.count = pattern.first_counter;
        trace->memory_events.count -= pattern.memory_event != 0;
    }
    return TRACE_ADDED;
}

static void choose_pid(struct trace *trace) {
    const struct pid_votes *best = NULL;
    LIST_EACH (votes, &trace->pids) {
        const char *text = sink_name_text(trace->sink, votes->pid);
        size_t digits = strspn(text, "0123456789");
        if (!digits || digits > 18 || text[digits] || !votes->events)
            continue;
        if (!best || (votes->is_proof == best->is_proof ? votes->events > best->events : votes->is_proof))
            best = votes;
    }
    if (best)
        sink_process(trace->sink)->pid = strtoll(sink_name_text(trace->sink, best->pid), NULL, 10);
}

static void warn_of_lookalikes(const struct trace *trace, struct import *import) {
    AUTO_FREE char *name = text_fit(sink_name_text(trace->sink, trace->first_lookalike), 60, TEXT_CUT_END);
    import_warn(import,
                "left %s event%s like GPU work, such as \"%s\", out of the GPU counts and times: a GPU event "
                "needs the phase \"X\" (complete) and the category kernel, gpu_memcpy or gpu_memset",
                units_count(trace->lookalikes).text, trace->lookalikes == 1 ? " that looks" : "s that look",
                name);
}

void trace_finish(struct trace *trace, struct import *import) {
    launch_flows_flush(&trace->launches, trace->sink);
    open_spans_finish(&trace->open, trace->sink, trace->last_ns, import);
    choose_pid(trace);
    if (trace->lookalikes)
        warn_of_lookalikes(trace, import);
    if (trace->late_lanes)
        import_warn(
            import,
            "names %s of its GPUs only after their first events, which count as host events; move the "
            "metadata events to the front",
            units_count(trace->late_lanes).text);
    free(trace->patterns.items);
    free(trace->slots);
    free(trace->counters.items);
    free(trace->memory_events.items);
    intern_free(&trace->pid_ids);
    free(trace->pids.items);
    intern_free(&trace->lane_ids);
    free(trace->lane_numbers.items);
    free(trace->text.bytes);
    free(trace->args.bytes);
    *trace = (struct trace){0};
}
