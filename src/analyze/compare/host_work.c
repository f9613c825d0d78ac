#include "analyze/compare/host_work.h"

#include "base/cleanup.h"
#include "store/cursor.h"

#include <string.h>
#include <sys/param.h>

struct open_span {
    int64_t end_ns;
    struct work_key key;
};

/* The spans of one kind that a thread is in. */
struct nest {
    int64_t now_ns;
    LIST(struct open_span) open;
};

static struct work_key function_key(enum work_kind kind, const struct stack_node *node) {
    return (struct work_key){kind, .name = node->function_name, node->file_name, node->first_line};
}

struct work_key range_key(const struct analysis *analysis, enum work_kind kind, uint32_t name,
                          uint32_t frame) {
    const struct stack_node *node = frame ? stack_tree_find(&analysis->stacks, frame) : NULL;
    return node ? function_key(kind, node) : (struct work_key){kind, .name = name};
}

static enum work_kind kind_of(const struct span_row *span) {
    if (span->kind == SPAN_PYTHON || span->kind == SPAN_MODULE)
        return WORK_PYTHON_CALL;
    if (span->kind == SPAN_ANNOTATION || span->kind == SPAN_OTHER)
        return WORK_ANNOTATION;
    return span->kind == SPAN_OPERATOR ? WORK_OPERATOR : WORK_KINDS;
}

static void advance(struct step_ledger *ledger, struct nest *nest, int64_t time_ns) {
    for (; nest->open.count; nest->open.count--) {
        const struct open_span *inner = &nest->open.items[nest->open.count - 1];
        ledger_spread(ledger, &inner->key, nest->now_ns, MIN(inner->end_ns, time_ns), true);
        if (inner->end_ns > time_ns)
            break;
        nest->now_ns = inner->end_ns;
    }
    nest->now_ns = time_ns;
}

void host_work_add_span(struct host_work *host, const struct span_row *span) {
    uint32_t lane[] = {span->tid, kind_of(span)};
    if (lane[1] == WORK_KINDS || !row_times_are_valid(span->start_ns, span->end_ns))
        return;
    struct step_ledger *ledger = host->ledger;
    struct nest *nest = TALLY_ROW(&host->nests, struct nest, lane);
    advance(ledger, nest, span->start_ns);
    struct open_span open = {
        nest->open.count ? MIN(span->end_ns, nest->open.items[nest->open.count - 1].end_ns) : span->end_ns,
        range_key(ledger->analysis, lane[1], span->name, span->kind == SPAN_PYTHON ? span->stack_id : 0)};
    *LIST_APPEND(&nest->open) = open;
    ledger_add_at(ledger, &open.key, span->start_ns, &(struct work_amount){.count = 1});

    uint32_t call[] = {span->tid, open.key.kind, open.key.name, open.key.file, open.key.line};
    int64_t *outermost_end_ns = TALLY_ROW(&host->open_ends, int64_t, call);
    if (span->start_ns < *outermost_end_ns)
        return;
    *outermost_end_ns = open.end_ns;
    ledger_spread(ledger, &open.key, span->start_ns, open.end_ns, false);
}

void host_work_finish(struct host_work *host) {
    for (EACH_ROW(struct nest, nest, &host->nests.rows)) {
        advance(host->ledger, nest, INT64_MAX);
        free(nest->open.items);
    }
    tally_free(&host->nests);
    tally_free(&host->open_ends);
}

static struct cursor *open_table(const struct step_ledger *ledger, enum table_id table) {
    return cursor_open(ledger->analysis->profile, ledger->analysis->process_index, table, CURSOR_ANY_ORDER);
}

int host_work_read_calls(struct step_ledger *ledger, struct error *err) {
    struct cursor *cursor = open_table(ledger, TABLE_API_CALLS);
    for (const struct api_call_row *call; (call = cursor_next(cursor));) {
        if (!row_times_are_valid(call->start_ns, call->end_ns))
            continue;
        struct work_key key = {WORK_CUDA_CALL, .name = call->name};
        ledger_add_at(ledger, &key, call->start_ns, &(struct work_amount){.count = 1});
        ledger_spread(ledger, &key, call->start_ns, call->end_ns, true);
        ledger_spread(ledger, &key, call->start_ns, call->end_ns, false);
    }
    return cursor_close(cursor, err);
}

/* `seen` holds the last sample that counted for each function, so that recursion counts once. */
static void add_sample(struct step_ledger *ledger, const struct python_sample_row *sample, int64_t number,
                       struct tally *seen) {
    const struct stack_node *top = stack_tree_find(&ledger->analysis->stacks, sample->stack_id);
    for (const struct stack_node *node = top; node; node = node->parent) {
        struct work_key key = function_key(WORK_PYTHON_SAMPLE, node);
        int64_t *last = TALLY_ROW(seen, int64_t, key);
        if (*last == number)
            continue;
        *last = number;
        struct work_amount amount = {1, node == top ? sample->weight_ns : 0, .total_ns = sample->weight_ns};
        ledger_add_at(ledger, &key, sample->time_ns, &amount);
    }
}

int host_work_read_samples(struct step_ledger *ledger, struct error *err) {
    AUTO(tally_free) struct tally seen = {0};
    AUTO(intern_free) struct intern_table counted = {0};
    for (EACH_ROW(const struct python_thread, thread, &ledger->analysis->python.threads))
        if (thread->counted)
            intern_add(&counted, &thread->tid, sizeof thread->tid, NULL);
    struct cursor *cursor = open_table(ledger, TABLE_PYTHON_SAMPLES);
    int64_t number = 0;
    for (const struct python_sample_row *sample; (sample = cursor_next(cursor));)
        if (intern_find(&counted, &sample->tid, sizeof sample->tid))
            add_sample(ledger, sample, ++number, &seen);
    return cursor_close(cursor, err);
}
