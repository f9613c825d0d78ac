/* The source `nvtx`: pairs the job's calls into ranges. */

#include "base/clock.h"
#include "record/nvtx/spans.h"

#include <stdlib.h>

#define BATCH 1024
#define MAX_THREADS 65536
#define MAX_DEPTH 1024
#define MAX_PUSHED (1 << 18)
/* Ids count up, so started ranges spread evenly over the buckets. */
#define STARTED_BUCKETS 4096
#define MAX_IN_BUCKET 64
/* The probe names a site at its next tick. */
#define SITE_PATIENCE_NS (100 * MILLISECOND_NS)

typedef LIST(struct nvtx_record) record_list;

struct thread_stack {
    uint64_t last_number;
    record_list pushed; /* of all domains */
};

struct reader {
    struct probe_rows *rows;
    struct nvtx_shared *shared;
    struct nvtx_spans spans;
    uint64_t position;
    struct nvtx_record next; /* read, and not yet handled if it has a stamp */
    int64_t waiting_since_ns;
    int64_t hooked_ns[ROCTX_TABLE + 1];
    struct tally threads; /* thread_stack */
    size_t pushed_count;
    record_list started[STARTED_BUCKETS];
};

static void *open_reader(struct probe_rows *rows) {
    struct reader *reader = must_calloc(1, sizeof *reader);
    reader->rows = reader->spans.rows = rows;
    reader->shared = &rows->session->nvtx;
    return reader;
}

static void drop(struct reader *reader, size_t count) {
    reader->rows->rejected[PROBE_SOURCE_NVTX] += (int64_t)count;
}

/* Whether calls through the table have gone unseen since the push. */
static bool was_unhooked(const struct reader *reader, unsigned table, const struct nvtx_record *push) {
    return push->time_ns < reader->hooked_ns[table];
}

static void finish(struct reader *reader, record_list *list, struct nvtx_record *first, int64_t end_ns) {
    if (first->action == NVTX_PUSH && was_unhooked(reader, first->table, first))
        drop(reader, 1);
    else
        nvtx_spans_store(&reader->spans, first, end_ns, true);
    memmove(first, first + 1, (list->items + --list->count - first) * sizeof *first);
}

/* Each domain has its own stack. All that were made before the attach share the null handle with the default
 * one, so a range that was pushed through the same library comes first. */
static struct nvtx_record *find_pushed(const struct reader *reader, const record_list *pushed,
                                       const struct nvtx_record *pop) {
    struct nvtx_record *elsewhere = NULL;
    for (size_t i = pushed->count; i-- > 0;) {
        struct nvtx_record *push = &pushed->items[i];
        if (push->domain != pop->domain)
            continue;
        bool is_same_for_certain = pop->domain || (!pop->takes_domain && !push->takes_domain);
        if (push->table == pop->table)
            return elsewhere ? elsewhere : push;
        /* Else the pop may be of a push that came just before its library was hooked. */
        if (!elsewhere && is_same_for_certain && !was_unhooked(reader, pop->table, push))
            elsewhere = push;
    }
    return elsewhere;
}

static void push_or_pop(struct reader *reader, const struct nvtx_record *record) {
    struct thread_stack *thread = reader->threads.rows.count < MAX_THREADS
                                      ? TALLY_ROW(&reader->threads, struct thread_stack, record->inner_tid)
                                      : TALLY_FIND(&reader->threads, struct thread_stack, record->inner_tid);
    if (!thread) {
        drop(reader, 1);
        return;
    }
    record_list *pushed = &thread->pushed;
    bool is_full =
        record->action == NVTX_PUSH && (pushed->count == MAX_DEPTH || reader->pushed_count == MAX_PUSHED);
    reader->pushed_count -= pushed->count;
    /* After a lost call, each pop could end the wrong range. */
    if (record->number != thread->last_number + 1 || is_full) {
        drop(reader, pushed->count);
        pushed->count = 0;
    }
    thread->last_number = record->number;
    struct nvtx_record *push = record->action == NVTX_POP ? find_pushed(reader, pushed, record) : NULL;
    if (push)
        finish(reader, pushed, push, record->time_ns);
    else if (record->action == NVTX_PUSH && reader->pushed_count < MAX_PUSHED)
        *LIST_APPEND(pushed) = *record;
    else if (record->action == NVTX_PUSH)
        drop(reader, 1);
    reader->pushed_count += pushed->count;
}

static void start_or_end(struct reader *reader, const struct nvtx_record *record) {
    record_list *bucket = &reader->started[record->number % STARTED_BUCKETS];
    if (record->action == NVTX_END) {
        LIST_EACH (start, bucket)
            if (start->number == record->number) {
                finish(reader, bucket, start, record->time_ns);
                break;
            }
    } else if (bucket->count < MAX_IN_BUCKET) {
        *LIST_APPEND(bucket) = *record;
    } else {
        drop(reader, 1);
    }
}

static void handle(struct reader *reader, const struct nvtx_record *record) {
    /* Now, while the thread still lives. */
    probe_rows_tid(reader->rows, record->inner_tid);
    if (record->action == NVTX_PUSH || record->action == NVTX_POP)
        push_or_pop(reader, record);
    else if (record->action == NVTX_START || record->action == NVTX_END)
        start_or_end(reader, record);
    else if (record->action == NVTX_MARK)
        nvtx_spans_store(&reader->spans, record, record->time_ns, true);
    else
        nvtx_spans_name_category(&reader->spans, record);
}

static bool awaits_site(struct reader *reader) {
    if (!reader->next.site || reader->shared->sites[reader->next.site - 1].is_named) {
        reader->waiting_since_ns = reader->next.site ? 0 : reader->waiting_since_ns;
        return false;
    }
    if (!reader->waiting_since_ns)
        reader->waiting_since_ns = clock_now_ns();
    return clock_now_ns() < reader->waiting_since_ns + SITE_PATIENCE_NS;
}

static bool move_batch(struct reader *reader, bool may_wait) {
    struct nvtx_record *record = &reader->next;
    for (int i = 0; i < BATCH; i++, record->stamp = 0) {
        if (!record->stamp && !ring_read(RING_OF(*reader->shared), &reader->position, record))
            return false;
        if (record->action >= NVTX_RECORDED_ACTIONS || record->table > ROCTX_TABLE ||
            record->site > NVTX_MAX_SITES)
            drop(reader, 1);
        else if (record->action == NVTX_HOOKED)
            reader->hooked_ns[record->table] = record->time_ns;
        else if (may_wait && awaits_site(reader))
            return false;
        else
            handle(reader, record);
    }
    return true;
}

static bool drain(void *state) {
    return move_batch(state, true);
}

static void close_list(struct reader *reader, record_list *list, int64_t end_ns) {
    /* After a loss, a range that seems open may have ended. */
    bool is_sure = !reader->rows->session->dropped[PROBE_SOURCE_NVTX];
    LIST_EACH (first, list)
        if (is_sure && first->time_ns <= end_ns)
            nvtx_spans_store(&reader->spans, first, end_ns, false);
    drop(reader, is_sure ? 0 : list->count);
    free(list->items);
    *list = (record_list){0};
}

static void end_open_ranges(void *state, int64_t end_ns) {
    struct reader *reader = state;
    int64_t let_go_ns = reader->shared->let_go_ns;
    end_ns = let_go_ns ? let_go_ns : end_ns + reader->rows->clock_offset_ns;
    for (EACH_ROW(struct thread_stack, thread, &reader->threads.rows))
        close_list(reader, &thread->pushed, end_ns);
    for (size_t i = 0; i < STARTED_BUCKETS; i++)
        if (reader->started[i].items)
            close_list(reader, &reader->started[i], end_ns);
    reader->pushed_count = 0;
}

static void close_reader(void *state, int64_t end_ns) {
    struct reader *reader = state;
    /* The job may have ended before it named a site. */
    for (size_t i = 0; i < COUNT_OF(reader->shared->records) / BATCH && move_batch(reader, false);)
        i++;
    end_open_ranges(reader, end_ns);
    tally_free(&reader->threads);
    nvtx_spans_free(&reader->spans);
    free(reader);
}

static void check(const struct process *process, check_list *checks) {
    char *tool = process ? process_variable(process, "NVTX_INJECTION64_PATH") : NULL;
    check_add(
        checks, "nvtx", !tool,
        tool ? must_format("the job sends its NVTX calls to %s; to record them, start it without "
                           "NVTX_INJECTION64_PATH",
                           tool)
             : must_strdup("for programs and libraries that use NVTX or ROCTX; it needs nothing installed"));
    free(tool);
}

const struct probe_reader nvtx_reader = {open_reader, drain, close_reader, check, end_open_ranges};
