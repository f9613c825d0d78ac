/* An exact histogram of durations for each name, from one pass over the events. */

#include "serve/process/routes.h"

#include <sys/param.h>

/* A duration's step is its floating-point form with so many bits of mantissa: 32 steps to each doubling. */
#define STEP_BITS 5
#define MAX_BARS 40

enum subject { OF_GPU, OF_CALLS, OF_OPERATORS };

struct bar {
    uint32_t name, step;
    int64_t count;
    int64_t longest_ns, longest_start_ns;
};

struct histograms {
    struct intern_table names; /* the ids of those that are listed */
    struct tally bars;
};

static uint32_t step_of(int64_t duration_ns) {
    int shift = MAX(0, 63 - __builtin_clzll(duration_ns | 1) - STEP_BITS);
    return ((uint32_t)shift << STEP_BITS) + (uint32_t)(duration_ns >> shift);
}

/* The shortest duration of that step. */
static int64_t edge_of(uint32_t step) {
    int shift = MAX(0, (int)(step >> STEP_BITS) - 1);
    return (int64_t)MIN((__int128)(step - ((uint32_t)shift << STEP_BITS)) << shift, INT64_MAX);
}

static void merge(struct bar *into, const struct bar *bar) {
    int64_t count = into->count + bar->count;
    if (!into->count || bar->longest_ns > into->longest_ns)
        *into = *bar;
    into->count = count;
}

static void add(struct histograms *all, uint32_t name, int64_t start_ns, int64_t end_ns) {
    if (!row_times_are_valid(start_ns, end_ns) || !intern_find(&all->names, &name, sizeof name))
        return;
    uint32_t key[] = {name, step_of(end_ns - start_ns)};
    merge(TALLY_ROW(&all->bars, struct bar, key),
          &(struct bar){name, key[1], 1, end_ns - start_ns, start_ns});
}

static void see_gpu_event(void *all, const void *row) {
    const struct gpu_event_row *event = row;
    add(all, event->name, event->start_ns, event->end_ns);
}

static void see_call(void *all, const void *row) {
    const struct api_call_row *call = row;
    add(all, call->name, call->start_ns, call->end_ns);
}

static void see_span(void *all, const void *row) {
    const struct span_row *span = row;
    if (span->kind == SPAN_OPERATOR)
        add(all, span->name, span->start_ns, span->end_ns);
}

static void want(struct histograms *all, uint32_t name) {
    if (all->names.keys.count < MAX_LISTED)
        intern_add(&all->names, &name, sizeof name, NULL);
}

static int fill(struct histograms *all, struct request *request, const struct analysis *analysis,
                enum subject subject, struct error *err) {
    if (subject == OF_GPU) {
        LIST_EACH (transfer, &analysis->kernels.transfers)
            want(all, transfer->times->name);
        LIST_EACH (kernel, &analysis->kernels.kernels)
            want(all, kernel->times->name);
        return scan_rows(request, TABLE_GPU_EVENTS, see_gpu_event, all, err);
    }
    if (subject == OF_CALLS) {
        for (EACH_ROW(const struct api_summary_row, call, &analysis->summary.tables[TABLE_API_SUMMARY]))
            want(all, call->name);
        return scan_rows(request, TABLE_API_CALLS, see_call, all, err);
    }
    for (EACH_ROW(const struct range, range, &analysis->origins.ranges[RANGE_OPERATOR]))
        want(all, range->times->name);
    return all->names.keys.count ? scan_rows(request, TABLE_SPANS, see_span, all, err) : 0;
}

static int compare_bars(const void *left, const void *right) {
    const struct bar *a = left, *b = right;
    return compare_numbers(a->name, b->name) ?: compare_numbers(a->step, b->step);
}

/* The steps from `first` to `last` are those of one name. Neighbours merge until they fit. */
static json_t *histogram_json(const struct request *request, const char *name, const struct bar *first,
                              const struct bar *last) {
    uint32_t width = (last->step - first->step) / MAX_BARS + 1,
             count = (last->step - first->step) / width + 1;
    struct bar bars[MAX_BARS] = {0};
    for (const struct bar *step = first; step <= last; step++)
        merge(&bars[(step->step - first->step) / width], step);
    json_t *edges = json_pack("[I]", edge_of(first->step)), *counts = json_array(), *longest = json_array();
    for (uint32_t i = 0; i < count; i++) {
        int64_t start_ns = axis_place(request->axis, request->process, bars[i].longest_start_ns);
        json_array_append_new(edges, json_integer(edge_of(first->step + (i + 1) * width)));
        json_array_append_new(counts, json_integer(bars[i].count));
        json_array_append_new(longest,
                              bars[i].count ? json_pack("[II]", start_ns, bars[i].longest_ns) : json_null());
    }
    return json_pack("{ss so so so}", "name", name, "edges_ns", edges, "counts", counts, "longest", longest);
}

static void histograms_free(struct histograms *all) {
    intern_free(&all->names);
    tally_free(&all->bars);
}

json_t *durations_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    static const char *const subjects[] = {"gpu", "calls", "operators", NULL};
    size_t subject = OF_GPU;
    AUTO(histograms_free) struct histograms all = {0};
    if (request_choice(request, "of", subjects, &subject, err) < 0 ||
        fill(&all, request, analysis, subject, err) < 0)
        return NULL;
    const struct bar *bars = all.bars.rows.items;
    size_t count = all.bars.rows.count;
    rows_sort(all.bars.rows.items, count, sizeof *bars, compare_bars);
    json_t *rows = json_array();
    for (size_t first = 0, last = 0; last < count; last++)
        if (last + 1 == count || bars[last + 1].name != bars[last].name) {
            const char *name = names_text(&analysis->names, bars[last].name);
            json_array_append_new(rows, histogram_json(request, name, &bars[first], &bars[last]));
            first = last + 1;
        }
    return json_pack("{so}", "rows", rows);
}
