/* What differs between two steps. */

#include "analyze/compare/typical.h"
#include "serve/steps/routes.h"
#include "store/json.h"

#include <sys/param.h>

#define USUAL_ROWS 200
#define MAX_ROWS 100000
/* A ledger's entry takes about 150 bytes. */
#define MAX_ENTRIES 400000

/* Reading the events takes long, so the steps that may be asked for next are kept too: outliers, and those
 * around each of the two. */
static bool *choose_held(const struct analysis *analysis, const size_t chosen[2]) {
    const struct row_list *tables = analysis->summary.tables;
    size_t names = tables[TABLE_KERNEL_SUMMARY].count + tables[TABLE_RANGE_SUMMARY].count +
                   tables[TABLE_API_SUMMARY].count + analysis->python.functions.count + WORK_KINDS;
    size_t count = analysis->steps.steps.count, room = MAX_ENTRIES / names;
    size_t reach = count <= room ? count : room / 6, outliers = room / 3;
    bool *holds = must_calloc(count, sizeof *holds);
    for (size_t step = 0; step < count; step++) {
        holds[step] = analysis->steps.steps.items[step].outlier && outliers;
        outliers -= holds[step];
        for (size_t side = 0; side < 2; side++)
            holds[step] |= MAX(step, chosen[side]) - MIN(step, chosen[side]) <= reach;
    }
    return holds;
}

static int hold_steps(struct steps_state *state, const size_t chosen[2], struct error *err) {
    struct step_ledger *ledger = &state->ledger;
    if (ledger->holds && ledger->holds[chosen[0]] && ledger->holds[chosen[1]])
        return 0;
    ledger_free(ledger);
    ledger_start(ledger, &state->analysis, choose_held(&state->analysis, chosen));
    if (ledger_fill(ledger, err) == 0)
        return 0;
    ledger_free(ledger);
    return -1;
}

static json_t *amount_json(enum work_kind kind, const struct step *step, const struct work_amount *amount) {
    bool on_host = kind != WORK_KERNEL, on_gpu = kind != WORK_PYTHON_SAMPLE && !step->row->lacks_gpu;
    return json_pack("{so so so so so}", "count", json_number_if(on_host || on_gpu, amount->count), "self_ns",
                     json_number_if(on_host, amount->self_ns), "total_ns",
                     json_number_if(on_host, amount->total_ns), "gpu_events",
                     json_number_if(on_gpu, amount->gpu_events), "gpu_ns",
                     json_number_if(on_gpu, amount->gpu_ns));
}

static json_t *sides_json(const struct difference *row, const struct step *const steps[2]) {
    return json_pack("{so so}", "step", amount_json(row->name.kind, steps[0], &row->sides[0]), "against",
                     amount_json(row->name.kind, steps[1], &row->sides[1]));
}

static json_t *row_json(const struct difference *row, const struct step *const steps[2]) {
    const struct work_name *name = &row->name;
    json_t *json = json_pack("{ss? ss? so ss?}", "name", name->text, "file", name->file, "line",
                             json_nonzero_or_null(name->line), "class",
                             name->kind == WORK_KERNEL ? labels_text(&gpu_class_labels, name->class) : NULL);
    json_object_update_new(json, sides_json(row, steps));
    return json;
}

static json_t *kind_json(const difference_list *rows, enum work_kind kind, const struct step *const steps[2],
                         int64_t limit) {
    struct difference sum = {.name.kind = kind};
    json_t *list = json_array();
    int64_t count = 0;
    LIST_EACH (row, rows) {
        if (row->name.kind != kind)
            continue;
        work_amount_add(&sum.sides[0], &row->sides[0]);
        work_amount_add(&sum.sides[1], &row->sides[1]);
        if (count++ < limit)
            json_array_append_new(list, row_json(row, steps));
    }
    return json_pack("{sI so so}", "row_count", count, "sum", sides_json(&sum, steps), "rows", list);
}

static json_t *differences_json(const struct step_ledger *ledger, const size_t chosen[2], int64_t limit) {
    const struct step *all = ledger->analysis->steps.steps.items;
    const struct step *const steps[] = {all + chosen[0], all + chosen[1]};
    work_list sides[] = {ledger_work(ledger, chosen[0]), ledger_work(ledger, chosen[1])};
    difference_list rows = differences_find(sides);
    json_t *json = json_object();
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
        json_object_set_new(json, work_kind_keys[kind], kind_json(&rows, kind, steps, limit));
    free(rows.items);
    free(sides[0].items);
    free(sides[1].items);
    return json;
}

int answer_step_comparison(struct request *request, struct error *err) {
    const struct analysis *analysis = steps_analysis(request, err);
    if (!analysis)
        return -1;
    const struct step_view *view = &analysis->steps;
    if (view->steps.count < 2)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "this process has fewer than two steps to compare; record for longer");
    int64_t last = (int64_t)view->steps.count - 1, step = 0, against = -1, limit = USUAL_ROWS;
    if (request_require(request, "step", err) < 0 ||
        request_integer(request, "step", 0, last, &step, err) < 0 ||
        request_integer(request, "against", 0, last, &against, err) < 0 ||
        request_integer(request, "limit", 1, MAX_ROWS, &limit, err) < 0)
        return -1;
    const struct step *all = view->steps.items;
    const size_t chosen[] = {step, against < 0 ? step_find_typical(view, all + step) - all : against};
    struct steps_state *state = request->state;
    if (hold_steps(state, chosen, err) < 0)
        return -1;
    return reply_json(request,
                      json_pack("{so so so}", "step", step_json(request, view, all + chosen[0]), "against",
                                step_json(request, view, all + chosen[1]), "differences",
                                differences_json(&state->ledger, chosen, limit)),
                      err);
}
