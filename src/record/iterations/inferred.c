#include "record/iterations/inferred.h"

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/summary/steps/rows.h"
#include "store/summary/summary.h"

/* Maps the lowest correlation id among each step's GPU events to the step. */
static int find_first_launches(struct profile *profile, size_t process, const stretch_list *steps,
                               struct tally *firsts, struct error *err) {
    AUTO_FREE uint64_t *lowest = must_calloc(steps->count, sizeof *lowest);
    struct cursor *cursor = cursor_open(profile, process, TABLE_GPU_EVENTS, CURSOR_BY_TIME);
    size_t step = 0;
    for (const struct gpu_event_row *event; (event = cursor_next(cursor));) {
        while (step < steps->count && event->start_ns >= steps->items[step].end_ns)
            step++;
        if (step < steps->count && event->start_ns >= steps->items[step].start_ns &&
            (!lowest[step] || event->correlation_id < lowest[step]))
            lowest[step] = event->correlation_id;
    }
    for (step = 0; step < steps->count; step++)
        *TALLY_ROW(firsts, size_t, lowest[step]) = step;
    return cursor_close(cursor, err);
}

/* Steps that one graph launched together become one. */
static int move_to_launches(struct profile *profile, size_t process, stretch_list *steps, struct error *err) {
    AUTO(tally_free) struct tally firsts = {0};
    if (find_first_launches(profile, process, steps, &firsts, err) < 0)
        return -1;
    struct cursor *cursor = cursor_open(profile, process, TABLE_API_CALLS, CURSOR_BY_TIME);
    stretch_list moved = {0};
    int64_t last_ns = 0;
    for (const struct api_call_row *call; (call = cursor_next(cursor));) {
        if (!TALLY_FIND(&firsts, size_t, call->correlation_id))
            continue;
        if (last_ns)
            *LIST_APPEND(&moved) = (struct stretch){last_ns, call->start_ns};
        last_ns = call->start_ns;
    }
    if (last_ns) {
        free(steps->items);
        *steps = moved;
    }
    return cursor_close(cursor, err);
}

int inferred_steps_find(struct profile *profile, size_t process, struct inferred_steps *found,
                        struct error *err) {
    *found = (struct inferred_steps){0};
    struct row_list rows = {0};
    int status = summary_load_table(profile, process, TABLE_STEP_SUMMARY, &rows, err);
    for (EACH_ROW(const struct step_summary_row, row, &rows)) {
        *LIST_APPEND(&found->steps) = (struct stretch){row->start_ns, row->start_ns + row->duration_ns};
        if (found->steps.count == rows.count / 2 + 1)
            found->events_per_step = row->gpu_events;
    }
    free(rows.items);
    return status < 0 || !found->steps.count ? status
                                             : move_to_launches(profile, process, &found->steps, err);
}

void inferred_steps_store(struct target *target, const struct inferred_steps *found) {
    struct span_row span = {.kind = SPAN_STEP,
                            .name = spool_intern_plain(target->stream, "inferred step"),
                            .category = spool_intern_plain(target->stream, INFERRED_STEP_CATEGORY),
                            .tid = target->process.pid};
    LIST_EACH (step, &found->steps) {
        span.start_ns = step->start_ns;
        span.end_ns = step->end_ns;
        spool_add_row(target->stream, TABLE_SPANS, &span);
        target_note_step(target, step->start_ns, step->end_ns);
    }
    if (found->steps.count)
        target_set_source(target, SOURCE_ID_STEPS, SOURCE_ON,
                          "nothing marked the steps, so they were found from the kernel sequence",
                          target->info.start_ns, target->info.end_ns);
}
