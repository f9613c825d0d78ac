#include "store/cursor.h"
#include "store/json.h"
#include "store/pycalls/rows.h"
#include "store/rows.h"
#include "store/summary/layers.h"

#include <string.h>
#include <sys/param.h>

struct outcome {
    json_int_t generation, collected;
};

/* By the id of a collection's arguments. */
static int read_outcomes(struct profile *profile, size_t process, struct tally *outcomes, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_ARGS, CURSOR_ANY_ORDER);
    for (const struct name_row *row; (row = cursor_next(cursor));) {
        json_t *args = strstr(row->text, "\"collected\":") ? json_loads(row->text, 0, NULL) : NULL;
        struct outcome outcome;
        if (args &&
            json_unpack(args, "{sI sI}", "generation", &outcome.generation, "collected",
                        &outcome.collected) == 0 &&
            outcome.generation >= 0 && outcome.generation < GC_GENERATIONS && outcome.collected >= 0 &&
            outcome.collected <= UINT32_MAX)
            *TALLY_ROW(outcomes, struct outcome, row->id) = outcome;
        json_decref(args);
    }
    return cursor_close(cursor, err);
}

static int sum_collections(struct profile *profile, size_t process, const struct names *names,
                           const struct tally *outcomes, struct gc_summary_row rows[GC_GENERATIONS],
                           struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_SPANS, CURSOR_ANY_ORDER);
    for (const struct span_row *span; (span = cursor_next(cursor));) {
        if (!span->args || span->kind != SPAN_PYTHON || strcmp(names_text(names, span->category), "gc") != 0)
            continue;
        const struct outcome *outcome = TALLY_FIND(outcomes, struct outcome, span->args);
        if (!outcome)
            continue;
        struct gc_summary_row *row = &rows[outcome->generation];
        row->generation = outcome->generation;
        row->count++;
        row->total_ns += span->end_ns - span->start_ns;
        row->max_ns = MAX(row->max_ns, span->end_ns - span->start_ns);
        row->collected += outcome->collected;
    }
    return cursor_close(cursor, err);
}

int gc_summarise(struct profile *profile, size_t process, const struct names *names,
                 struct row_list tables[TABLE_COUNT], struct error *err) {
    const struct process_info *info = &profile_manifest(profile)->processes.items[process];
    const struct source_info *source = process_find_source(info, "pycalls");
    if (info->origin_file || !source || source->state != SOURCE_ON)
        return 0;
    struct tally outcomes = {0};
    struct gc_summary_row rows[GC_GENERATIONS] = {0};
    int status = read_outcomes(profile, process, &outcomes, err);
    if (status == 0 && outcomes.rows.count)
        status = sum_collections(profile, process, names, &outcomes, rows, err);
    for (const struct gc_summary_row *row = rows; row < rows + GC_GENERATIONS; row++)
        if (row->count)
            *(struct gc_summary_row *)row_list_append(&tables[TABLE_GC_SUMMARY], sizeof *row) = *row;
    tally_free(&outcomes);
    return status;
}
