/* A row for each process, from one of its summary tables. */

#include "report/json_parts.h"
#include "serve/cluster/routes.h"
#include "store/summary/survey.h"

static const struct names no_names;

struct rows {
    const struct request *request;
    json_t *array;
};

static void add_gpu_row(const struct survey_row *row, void *context) {
    struct rows *rows = context;
    struct gpu_time_view view = {0};
    gpu_time_view_build(&view, &row->summary);
    free(view.devices.items);
    json_array_append_new(rows->array, json_pack("{sI so}", "gpu_events", view.total.all_events, "gpu_time",
                                                 gpu_time_json(&view.total)));
}

int nameless_steps_load(struct profile *profile, size_t process, struct summary *summary,
                        struct step_view *view, struct error *err) {
    if (summary_load_table(profile, process, TABLE_STEP_SUMMARY, &summary->tables[TABLE_STEP_SUMMARY], err) <
        0)
        return -1;
    step_view_build(view, summary, &no_names);
    return 0;
}

const struct step *slowest_step(const struct step *steps, size_t count) {
    const struct step *slowest = steps;
    for (const struct step *step = steps; step < steps + count; step++) {
        int order = compare_numbers(step->outlier - step->partial, slowest->outlier - slowest->partial);
        if (order ? order > 0 : step->row->duration_ns > slowest->row->duration_ns)
            slowest = step;
    }
    return slowest;
}

static json_t *slowest_json(const struct request *request, size_t process, const struct step_view *view) {
    if (!view->steps.count)
        return json_null();
    const struct step *step = slowest_step(view->steps.items, view->steps.count);
    return json_pack("{sI sI sI}", "index", (json_int_t)(step - view->steps.items), "start_ns",
                     axis_place(request->axis, process, step->row->start_ns), "duration_ns",
                     step->row->duration_ns);
}

json_t *step_figures_json(const struct request *request, size_t process, const struct step_view *view) {
    return json_pack(
        "{sI sb sb sI so so so sI so sI so}", "count", (json_int_t)view->steps.count, "inferred",
        view->inferred, "truncated", view->truncated, "comparable", (json_int_t)view->comparable, "min_ns",
        json_number_or_null(view->comparable ? view->min_ns : UNKNOWN_NUMBER), "median_ns",
        json_number_or_null(view->comparable ? view->median.duration_ns : UNKNOWN_NUMBER), "max_ns",
        json_number_or_null(view->comparable ? view->max_ns : UNKNOWN_NUMBER), "outliers",
        (json_int_t)view->outliers, "outlier_above_ns", json_number_or_null(view->outlier_above_ns),
        "excess_ns", view->excess_ns, "slowest", slowest_json(request, process, view));
}

static void add_steps_row(const struct survey_row *row, void *context) {
    struct rows *rows = context;
    AUTO(step_view_free) struct step_view view = {0};
    step_view_build(&view, &row->summary, &no_names);
    json_array_append_new(rows->array, step_figures_json(rows->request, row->process, &view));
}

static json_t *rows_json(const struct request *request, enum table_id table,
                         void (*add_row)(const struct survey_row *, void *), struct error *err) {
    json_auto_t *array = json_array();
    struct summary_survey survey = {SURVEY_TABLES(table), NULL, add_row, &(struct rows){request, array}};
    if (summary_survey(request->profile, manifest_all_processes(profile_manifest(request->profile)), &survey,
                       err) < 0)
        return NULL;
    return json_pack("{sO}", "processes", array);
}

json_t *cluster_processes_json(struct request *request, struct error *err) {
    return rows_json(request, TABLE_DEVICE_SUMMARY, add_gpu_row, err);
}

json_t *cluster_steps_json(struct request *request, struct error *err) {
    return rows_json(request, TABLE_STEP_SUMMARY, add_steps_row, err);
}
