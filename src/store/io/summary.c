#include "store/io/summary.h"

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/rows.h"
#include "store/summary/layers.h"

#include <stdlib.h>
#include <sys/param.h>

#define SYSCALL_ROWS 500
#define CONNECTION_ROWS 200

void syscall_summary_add(struct syscall_summary_row *sum, const struct syscall_summary_row *part) {
    sum->count += part->count;
    sum->failed += part->failed;
    sum->error = part->failed ? part->error : sum->error;
    sum->bytes += part->bytes;
    sum->total_ns += part->total_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    /* Of those that were blocked all along, the oldest thread is the one to name. */
    int order = compare_numbers(part->unfinished_ns, sum->unfinished_ns);
    if (part->unfinished &&
        (!sum->unfinished || order > 0 || (!order && part->unfinished_tid < sum->unfinished_tid))) {
        sum->unfinished_ns = part->unfinished_ns;
        sum->unfinished_tid = part->unfinished_tid;
        sum->unfinished_began_before = part->unfinished_began_before;
    }
    sum->unfinished += part->unfinished;
}

int syscall_summary_compare(const void *left, const void *right) {
    const struct syscall_summary_row *a = left, *b = right;
    int order = compare_numbers(b->total_ns, a->total_ns);
    return order
               ? order
               : compare_numbers((int64_t)a->name + a->file + a->peer, (int64_t)b->name + b->file + b->peer);
}

static void merge_least_calls(struct row_list *rows) {
    rows_sort(rows->items, rows->count, sizeof(struct syscall_summary_row), syscall_summary_compare);
    AUTO(tally_free) struct tally merged = {0};
    struct row_list kept = {0};
    for (EACH_ROW(const struct syscall_summary_row, row, rows)) {
        if (kept.count < SYSCALL_ROWS || row->unfinished || !(row->file || row->peer)) {
            *(struct syscall_summary_row *)row_list_append(&kept, sizeof *row) = *row;
            continue;
        }
        struct syscall_summary_row *rest = TALLY_ROW(&merged, struct syscall_summary_row, row->name);
        rest->name = row->name;
        rest->merged++;
        syscall_summary_add(rest, row);
    }
    for (EACH_ROW(const struct syscall_summary_row, rest, &merged.rows))
        *(struct syscall_summary_row *)row_list_append(&kept, sizeof *rest) = *rest;
    free(rows->items);
    *rows = kept;
}

static int summarise_calls(struct profile *profile, size_t process, struct row_list *rows,
                           struct error *err) {
    struct tally sums = {0};
    struct cursor *cursor = cursor_open(profile, process, TABLE_SYSCALL_EVENTS, CURSOR_ANY_ORDER);
    for (const struct syscall_row *call; (call = cursor_next(cursor));) {
        if (!row_times_are_valid(call->start_ns, call->end_ns))
            continue;
        uint32_t key[] = {call->name, call->file, call->peer};
        struct syscall_summary_row *sum = TALLY_ROW(&sums, struct syscall_summary_row, key);
        int64_t duration_ns = call->end_ns - call->start_ns;
        sum->name = call->name;
        sum->file = call->file;
        sum->peer = call->peer;
        syscall_summary_add(sum,
                            &(struct syscall_summary_row){.count = 1,
                                                          .failed = call->error != 0,
                                                          .error = call->error,
                                                          .bytes = call->bytes,
                                                          .total_ns = duration_ns,
                                                          .max_ns = duration_ns,
                                                          .unfinished = call->unfinished != 0,
                                                          .unfinished_ns = duration_ns,
                                                          .unfinished_tid = call->tid,
                                                          .unfinished_began_before = call->began_before});
    }
    *rows = tally_take_rows(&sums);
    merge_least_calls(rows);
    return cursor_close(cursor, err);
}

struct connection_sum {
    struct connection_summary_row row;
    int64_t rtt_sum_ns, rtt_count;
};

void connection_summary_add(struct connection_summary_row *sum, const struct connection_summary_row *part) {
    sum->sent_bytes += part->sent_bytes;
    sum->received_bytes += part->received_bytes;
    sum->sent_segments += part->sent_segments;
    sum->retransmits += part->retransmits;
    sum->max_rtt_ns = MAX(sum->max_rtt_ns, part->max_rtt_ns);
}

/* A connection in trouble may have moved nothing. */
static int compare_connections(const void *left, const void *right) {
    const struct connection_summary_row *a = left, *b = right;
    int order = compare_numbers(b->retransmits, a->retransmits);
    order = order ? order
                  : compare_numbers(b->sent_bytes + b->received_bytes + b->unacked_bytes + b->unread_bytes,
                                    a->sent_bytes + a->received_bytes + a->unacked_bytes + a->unread_bytes);
    return order ? order : compare_numbers(a->connection, b->connection);
}

static int summarise_connections(struct profile *profile, size_t process, struct row_list *rows,
                                 struct error *err) {
    AUTO(tally_free) struct tally sums = {0};
    struct cursor *cursor = cursor_open(profile, process, TABLE_CONNECTION_SAMPLES, CURSOR_BY_TIME);
    for (const struct connection_sample_row *sample; (sample = cursor_next(cursor));) {
        struct connection_sum *sum = TALLY_ROW(&sums, struct connection_sum, sample->connection);
        struct connection_summary_row next = {.sent_bytes = sample->sent_bytes,
                                              .received_bytes = sample->received_bytes,
                                              .sent_segments = sample->sent_segments,
                                              .retransmits = sample->retransmits,
                                              .max_rtt_ns = sample->rtt_ns,
                                              .unacked_bytes = sample->unacked_bytes,
                                              .unread_bytes = sample->unread_bytes,
                                              .connection = sample->connection,
                                              .local = sample->local,
                                              .peer = sample->peer,
                                              .state = sample->state};
        connection_summary_add(&next, &sum->row);
        sum->rtt_sum_ns += sample->rtt_ns;
        sum->rtt_count += sample->rtt_ns != 0;
        next.rtt_ns = sum->rtt_sum_ns / MAX(sum->rtt_count, 1);
        sum->row = next;
    }
    rows_sort(sums.rows.items, sums.rows.count, sizeof(struct connection_sum), compare_connections);
    struct connection_summary_row rest = {0};
    for (EACH_ROW(const struct connection_sum, sum, &sums.rows)) {
        if (rows->count < CONNECTION_ROWS) {
            *(struct connection_summary_row *)row_list_append(rows, sizeof rest) = sum->row;
            continue;
        }
        rest.merged++;
        connection_summary_add(&rest, &sum->row);
    }
    if (rest.merged)
        *(struct connection_summary_row *)row_list_append(rows, sizeof rest) = rest;
    return cursor_close(cursor, err);
}

int io_summarise(struct profile *profile, size_t process, const struct names *names,
                 struct row_list tables[TABLE_COUNT], struct error *err) {
    (void)names;
    if (summarise_calls(profile, process, &tables[TABLE_SYSCALL_SUMMARY], err) < 0)
        return -1;
    return summarise_connections(profile, process, &tables[TABLE_CONNECTION_SUMMARY], err);
}
