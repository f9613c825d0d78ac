/* Figures of a process that several rules need. */

#include "diagnose/rule.h"

static int64_t recorded_ns(const struct analysis *analysis, const struct step *first,
                           const struct step *last) {
    return process_recorded_ns(analysis->process, first->row->start_ns,
                               last->row->start_ns + last->row->duration_ns);
}

int64_t analysis_span_ns(const struct analysis *analysis) {
    int64_t span_ns = 0;
    LIST_EACH (device, &analysis->gpu.devices)
        span_ns = MAX(span_ns, device->span_ns);
    const struct step_view *view = &analysis->steps;
    if (!span_ns && view->steps.count)
        span_ns = recorded_ns(analysis, view->steps.items, &view->steps.items[view->steps.count - 1]);
    return span_ns ?: process_duration_ns(analysis->process);
}

int64_t analysis_step_ns(const struct analysis *analysis) {
    const struct step *first = NULL, *last = NULL;
    int64_t count = 0;
    LIST_EACH (step, &analysis->steps.steps) {
        if (step->partial)
            continue;
        first = first ?: step;
        last = step;
        count++;
    }
    return count ? recorded_ns(analysis, first, last) / count : 0;
}

struct counter_summary_row analysis_counter(const struct analysis *analysis, const char *name,
                                            uint32_t series) {
    for (EACH_ROW(const struct counter_summary_row, row, &analysis->summary.tables[TABLE_COUNTER_SUMMARY]))
        if (row->series == series && strcmp(names_text(&analysis->names, row->name), name) == 0)
            return *row;
    return (struct counter_summary_row){0};
}
