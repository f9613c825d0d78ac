/* Pairs the begins and ends of PyTorch's operators and ranges into spans. */

#include "base/cleanup.h"
#include "proc/maps.h"
#include "record/torch/collectives.h"
#include "record/torch/inputs.h"

#include <sys/param.h>

#define BATCH 2048
/* New inputs cost as much as so many records. */
#define NEW_INPUTS_COST 32
#define MAX_OPEN_CALLS 16384
/* Sequence numbers count up, so a table that is indexed by them holds the latest. */
#define FORWARD_NODES (1 << 16)

struct open_call {
    uint64_t call;
    uint64_t collective_serial; /* of a TORCH_COLLECTIVE_CALL */
    int32_t inner_tid;
    struct span_row span;
};

struct forward_node {
    uint64_t node;
    int64_t time_ns;
    uint32_t tid;
};

struct reader {
    struct probe_rows *rows;
    uint64_t position, last_flow, last_async;
    int64_t spans, spans_with_shapes;
    LIST(struct open_call) open; /* of all threads, in the order of their begins */
    struct {
        uint32_t operators, ranges, collectives, flows;
    } categories;
    struct known_inputs inputs;
    struct collective_calls collectives;
    struct forward_node forwards[FORWARD_NODES];
};

static void *open_reader(struct probe_rows *rows) {
    struct reader *reader = must_calloc(1, sizeof *reader);
    reader->rows = rows;
    return reader;
}

static uint32_t category(struct reader *reader, uint32_t *name, const char *text) {
    return *name ? *name : (*name = spool_intern_plain(reader->rows->target->stream, text));
}

/* Operators share a sequence number until one of them makes a node, so the last with it is the maker. */
static void link_node(struct reader *reader, uint64_t node, const struct span_row *span) {
    uint64_t key = node & ~TORCH_NODE_RUNS;
    struct forward_node *forward = &reader->forwards[(key + (key >> 32) * 31) % FORWARD_NODES];
    if (!(node & TORCH_NODE_RUNS))
        *forward = (struct forward_node){key, span->start_ns, span->tid};
    if (!(node & TORCH_NODE_RUNS) || forward->node != key)
        return;
    uint32_t name = category(reader, &reader->categories.flows, "fwdbwd");
    struct flow_row flow = {forward->time_ns, ++reader->last_flow, name, name, forward->tid, FLOW_START};
    spool_add_row(reader->rows->target->stream, TABLE_FLOWS, &flow);
    flow = (struct flow_row){span->start_ns, flow.id, name, name, span->tid, FLOW_END};
    spool_add_row(reader->rows->target->stream, TABLE_FLOWS, &flow);
}

static void take_details(struct reader *reader, const struct torch_details *details, size_t word_count,
                         struct open_call *call) {
    const uint64_t *rest = details->rest, *end = rest + word_count - TORCH_SLOT_WORDS;
    if (details->node)
        link_node(reader, details->node, &call->span);
    if (details->is_collective && (size_t)(end - rest) >= TORCH_COLLECTIVE_WORDS) {
        struct torch_collective part;
        memcpy(&part, rest, sizeof part);
        rest += TORCH_COLLECTIVE_WORDS;
        call->span.collective =
            collective_calls_add(&reader->collectives, reader->rows, &part, call->span.name);
        if (part.role == TORCH_COLLECTIVE_CALL)
            call->collective_serial = part.serial;
        else if (part.role == TORCH_COLLECTIVE_WORK)
            call->span.category = category(reader, &reader->categories.collectives, "comm");
    }
    if (!details->inputs_hash)
        return;
    call->span.args = inputs_store(&reader->inputs, reader->rows, details->inputs_hash, rest, end - rest);
    reader->rows->rejected[PROBE_SOURCE_SHAPES] += !call->span.args;
}

static bool take_open_call(struct reader *reader, uint64_t address, struct open_call *call_ret) {
    for (size_t i = reader->open.count; i-- > 0;) {
        struct open_call *call = &reader->open.items[i];
        if (call->call != address)
            continue;
        *call_ret = *call;
        memmove(call, call + 1, (--reader->open.count - i) * sizeof *call);
        return true;
    }
    return false;
}

static void begin_call(struct reader *reader, const struct torch_record *record,
                       const struct torch_details *details) {
    struct probe_rows *rows = reader->rows;
    struct open_call call;
    /* An earlier call at this address has lost its end, which the probe has counted. */
    if (rows->session->torch.lost_end_ns)
        take_open_call(reader, record->call, &call);
    if (reader->open.count == MAX_OPEN_CALLS || !probe_times_are_valid(record->time, record->time)) {
        rows->rejected[PROBE_SOURCE_TORCH]++;
        return;
    }
    bool is_range = record->kind == TORCH_RANGE_BEGINS;
    call = (struct open_call){
        .call = record->call,
        .inner_tid = record->inner_tid,
        .span = {.start_ns = record->time - rows->clock_offset_ns,
                 .name = probe_rows_name(rows, record->name),
                 .category = is_range ? category(reader, &reader->categories.ranges, "user_annotation")
                                      : category(reader, &reader->categories.operators, "cpu_op"),
                 .kind = is_range ? SPAN_ANNOTATION : SPAN_OPERATOR,
                 .tid = probe_rows_tid(rows, record->inner_tid)},
    };
    if (record->word_count >= TORCH_SLOT_WORDS)
        take_details(reader, details, record->word_count, &call);
    *LIST_APPEND(&reader->open) = call;
}

static void store_span(struct reader *reader, const struct span_row *span) {
    spool_add_row(reader->rows->target->stream, TABLE_SPANS, span);
    reader->spans++;
}

/* An end with no begin is of a call from an earlier capture. */
static void end_call(struct reader *reader, const struct torch_record *record) {
    struct open_call call;
    if (!take_open_call(reader, record->call, &call))
        return;
    if (call.collective_serial)
        collective_calls_end(&reader->collectives, call.collective_serial);
    if (!probe_times_are_valid(call.span.start_ns + reader->rows->clock_offset_ns, record->time)) {
        reader->rows->rejected[PROBE_SOURCE_TORCH]++;
        return;
    }
    call.span.end_ns = record->time - reader->rows->clock_offset_ns;
    if (record->inner_tid && record->inner_tid != call.inner_tid) {
        call.span.kind = SPAN_ASYNC;
        call.span.correlation_id = ++reader->last_async;
    }
    reader->spans_with_shapes += call.span.args != 0;
    store_span(reader, &call.span);
}

/* The slots behind a record were whole before it. False if the job has scribbled on them. */
static bool read_details(struct reader *reader, size_t word_count, struct torch_details *details) {
    union torch_slot slot;
    for (size_t i = 0; i < torch_slots_for(word_count); i++) {
        if (word_count > TORCH_MAX_WORDS ||
            !ring_read(RING_OF(reader->rows->session->torch.ring), &reader->position, &slot))
            return false;
        memcpy((char *)details + i * sizeof slot.more.words, slot.more.words, sizeof slot.more.words);
    }
    return true;
}

static void report_counts(struct reader *reader) {
    reader->rows->target->events[SOURCE_ID_TORCH] = reader->spans;
    reader->rows->target->events[SOURCE_ID_SHAPES] = reader->spans_with_shapes;
}

static bool drain(void *state) {
    struct reader *reader = state;
    union torch_slot slot;
    struct torch_details details = {0};
    int cost = 0;
    while (cost < BATCH && ring_read(RING_OF(reader->rows->session->torch.ring), &reader->position, &slot)) {
        cost += slot.record.word_count > TORCH_SLOT_WORDS ? NEW_INPUTS_COST : 1;
        if (slot.record.is_in_ticks)
            slot.record.time =
                tick_clock_convert(&reader->rows->clock, slot.record.time, reader->rows->clock_offset_ns);
        if (slot.record.kind > TORCH_ENDS || !read_details(reader, slot.record.word_count, &details))
            reader->rows->rejected[PROBE_SOURCE_TORCH]++;
        else if (slot.record.kind == TORCH_ENDS)
            end_call(reader, &slot.record);
        else
            begin_call(reader, &slot.record, &details);
    }
    report_counts(reader);
    return cost >= BATCH;
}

static void end_open_calls(void *state, int64_t end_ns) {
    static const char unfinished[] = "{\"finished\":false}";
    struct reader *reader = state;
    struct probe_rows *rows = reader->rows;
    LIST_EACH (call, &reader->open) {
        /* It may be the one whose end was lost. */
        if (call->span.start_ns + rows->clock_offset_ns <= rows->session->torch.lost_end_ns)
            continue;
        call->span.end_ns = MAX(end_ns, call->span.start_ns);
        call->span.args = spool_add_args(rows->target->stream, unfinished, strlen(unfinished));
        call->span.collective = 0;
        store_span(reader, &call->span);
    }
    reader->open.count = 0;
    report_counts(reader);
}

static void close_reader(void *state, int64_t end_ns) {
    struct reader *reader = state;
    end_open_calls(reader, end_ns);
    intern_free(&reader->collectives.specs);
    free(reader->open.items);
    free(reader);
}

static void check(const struct process *process, check_list *checks) {
    AUTO(maps_free) struct maps maps = {0};
    struct error err;
    const struct mapping *library =
        process && maps_read(process, &maps, &err) == 0 ? maps_find_file(&maps, TORCH_LIBRARY_PATTERN) : NULL;
    bool ok = !process || library;
    check_add(checks, "torch", ok,
              library ? must_format("through %s, if it is PyTorch 2.1 or later, which `record` checks first",
                                    library->path)
                      : must_strdup(process ? TORCH_NOT_LOADED : "for PyTorch and libtorch 2.1 to 2.14"));
    check_add(checks, "shapes", ok,
              must_strdup(ok ? "comes through libtorch too" : "needs what torch needs"));
}

const struct probe_reader torch_reader = {open_reader, drain, close_reader, check, end_open_calls};
