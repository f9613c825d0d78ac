/* Any number of steps as a chart's columns. One of several steps shows the slowest, so no outlier is lost. */

#include "serve/cluster/routes.h"
#include "serve/steps/routes.h"

#include <math.h>
#include <sys/param.h>

#define USUAL_COLUMNS 400
#define MAX_COLUMNS 4096

static json_t *column_json(const struct request *request, const struct step_view *view, size_t first,
                           size_t count) {
    const struct step *steps = view->steps.items + first;
    int64_t outliers = 0, partial = 0, not_finite = 0, total_ns = 0;
    double least_loss = INFINITY, most_loss = -INFINITY;
    for (const struct step *step = steps; step < steps + count; step++) {
        outliers += step->outlier;
        partial += step->partial;
        total_ns += step->row->duration_ns;
        not_finite += !isfinite(step->row->loss);
        if (!step->row->has_loss || !isfinite(step->row->loss))
            continue;
        least_loss = MIN(least_loss, step->row->loss);
        most_loss = MAX(most_loss, step->row->loss);
    }
    /* json_real gives NULL for an infinity. */
    return json_pack("{sI sI sI sI sI so? so? sI so}", "first", (json_int_t)first, "count", (json_int_t)count,
                     "total_ns", total_ns, "outliers", outliers, "partial", partial, "min_loss",
                     json_real(least_loss), "max_loss", json_real(most_loss), "losses_not_finite", not_finite,
                     "step", step_json(request, view, slowest_step(steps, count)));
}

static const char *why_none(const struct process_info *process) {
    const struct source_info *source = process_find_source(process, "steps");
    return source && source->reason && *source->reason ? source->reason : NULL;
}

int answer_step_columns(struct request *request, struct error *err) {
    int64_t first = 0, end = MAX_STEPS, columns = USUAL_COLUMNS;
    if (request_integer(request, "from", 0, MAX_STEPS - 1, &first, err) < 0 ||
        request_integer(request, "to", first + 1, MAX_STEPS, &end, err) < 0 ||
        request_integer(request, "columns", 1, MAX_COLUMNS, &columns, err) < 0)
        return -1;
    const struct analysis *analysis = steps_analysis(request, err);
    if (!analysis)
        return -1;
    const struct step_view *view = &analysis->steps;
    end = MIN(end, (int64_t)view->steps.count);
    int64_t each = (end - first + columns - 1) / columns;
    json_t *json = step_figures_json(request, request->process, view), *list = json_array();
    for (int64_t at = first; at < end; at += each)
        json_array_append_new(list, column_json(request, view, at, MIN(each, end - at)));
    json_object_set_new(json, "reason",
                        json_text_or_null(view->steps.count ? NULL : why_none(analysis->process)));
    json_object_set_new(json, "columns", list);
    return reply_json(request, json, err);
}
