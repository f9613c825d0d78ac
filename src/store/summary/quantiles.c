/* Each pass over the events counts a kernel's durations into buckets, and narrows the range that holds the
 * wanted one to a single bucket. Two or three passes leave one value. */

#include "store/summary/quantiles.h"

#include "base/cleanup.h"
#include "store/cursor.h"

#include <sys/param.h>

#define TOTAL_BUCKETS (1U << 21)
#define MAX_BUCKETS 4096U
#define MIN_BUCKETS 2U

struct search {
    int64_t *result;
    uint64_t low_ns, span_ns; /* the answer lies in low to low + span */
    uint64_t rank;            /* among the durations in that range, from 1 */
    unsigned shift;           /* a bucket is 2^shift wide */
    uint64_t *counts;         /* NULL once the answer is known */
};

static int count_durations(struct profile *profile, size_t process, const struct kernels *kernels,
                           struct search *searches, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_GPU_EVENTS, CURSOR_ANY_ORDER);
    for (const struct gpu_event_row *event; (event = cursor_next(cursor));) {
        size_t id = row_times_are_valid(event->start_ns, event->end_ns) ? kernels_find(kernels, event) : 0;
        for (size_t i = 0; id && i < 2; i++) {
            const struct search *search = &searches[2 * (id - 1) + i];
            uint64_t offset_ns = event->end_ns - event->start_ns - search->low_ns;
            if (search->counts && offset_ns <= search->span_ns)
                search->counts[offset_ns >> search->shift]++;
        }
    }
    return cursor_close(cursor, err);
}

static void narrow(struct search *search) {
    uint64_t bucket = 0, last = search->span_ns >> search->shift;
    for (; bucket < last && search->counts[bucket] < search->rank; bucket++)
        search->rank -= search->counts[bucket];
    uint64_t skipped_ns = bucket << search->shift;
    search->low_ns += skipped_ns;
    search->span_ns = MIN(search->span_ns - skipped_ns, (UINT64_C(1) << search->shift) - 1);
    search->counts = NULL;
}

static struct search start_search(const struct kernel_summary_row *row, int64_t *result, int64_t percent) {
    int64_t rank = (row->count * percent + 99) / 100;
    if (rank == row->count)
        return (struct search){.result = result, .low_ns = row->max_ns};
    return (struct search){
        .result = result, .low_ns = row->min_ns, .span_ns = row->max_ns - row->min_ns, .rank = rank};
}

int quantiles_find(struct profile *profile, size_t process, struct kernels *kernels, struct error *err) {
    size_t count = 0;
    AUTO_FREE struct search *searches = must_calloc(2 * kernels->rows.rows.count, sizeof *searches);
    for (EACH_ROW(struct kernel_summary_row, row, &kernels->rows.rows)) {
        searches[count++] = start_search(row, &row->median_ns, 50);
        searches[count++] = start_search(row, &row->p99_ns, 99);
    }
    for (;;) {
        size_t open = 0;
        for (size_t i = 0; i < count; i++) {
            *searches[i].result = (int64_t)searches[i].low_ns;
            open += searches[i].span_ns > 0;
        }
        if (!open)
            return 0;
        size_t buckets = MAX(MIN_BUCKETS, MIN(MAX_BUCKETS, TOTAL_BUCKETS / open)), used = 0;
        AUTO_FREE uint64_t *counts = must_calloc(open * buckets, sizeof *counts);
        for (struct search *search = searches; search < searches + count; search++) {
            if (!search->span_ns)
                continue;
            search->counts = counts + used++ * buckets;
            for (search->shift = 0; search->span_ns >> search->shift >= buckets;)
                search->shift++;
        }
        if (count_durations(profile, process, kernels, searches, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            if (searches[i].counts)
                narrow(&searches[i]);
    }
}
