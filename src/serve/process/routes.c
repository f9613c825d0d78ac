#include "serve/process/routes.h"

int scan_rows(struct request *request, enum table_id table, void (*see)(void *context, const void *row),
              void *context, struct error *err) {
    struct cursor *cursor = cursor_open(request->profile, request->process, table, CURSOR_BY_TIME);
    for (const void *row; (row = cursor_next(cursor));)
        see(context, row);
    return cursor_close(cursor, err);
}

/* Of the steps that the report compares, which its JSON does not tell from the others. */
static json_t *phases_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    (void)request, (void)err;
    const struct step_view *view = &analysis->steps;
    json_t *phases = json_array();
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++)
        if (view->sum.phase_ns[phase])
            json_array_append_new(phases,
                                  json_pack("{ss sI so}", "name", step_phase_names[phase], "host_ns",
                                            view->sum.phase_ns[phase], "gpu_ns",
                                            json_number_or_null(step_phase_gpu_ns(&view->sum, phase))));
    return json_pack("{sI sb so sI so}", "steps", (json_int_t)view->comparable, "inferred", view->inferred,
                     "median_ns", view->comparable ? json_integer(view->median.duration_ns) : json_null(),
                     "total_ns", view->sum.duration_ns, "phases", phases);
}

static int answer(struct request *request, __typeof__(kernels_reply) *reply, struct error *err) {
    AUTO(analysis_free) struct analysis analysis = {0};
    if (analysis_build(&analysis, request->profile, request->process, err) < 0)
        return -1;
    json_t *json = reply(request, &analysis, err);
    return json ? reply_json(request, json, err) : -1;
}

#define ANSWER(name)                                                       \
    static int answer_##name(struct request *request, struct error *err) { \
        return answer(request, name##_reply, err);                         \
    }

ANSWER(phases)
ANSWER(kernels)
ANSWER(ranges)
ANSWER(durations)
ANSWER(inputs)
ANSWER(counters)
ANSWER(flame)

static void list_exported(struct exported *exported) {
    static const char *const routes[] = {
        "phases",
        "kernels",
        "ranges",
        "counters",
        "inputs",
        "durations?of=gpu",
        "durations?of=calls",
        "durations?of=operators",
        "flame?limit=4000&kind=python",
        "flame?limit=4000&kind=python-cpu",
        "flame?limit=4000&kind=python-off-cpu",
        "flame?limit=4000&kind=cpu",
        "flame?limit=4000&kind=off-cpu",
        "flame?limit=4000&kind=host",
        "flame?limit=4000&kind=gpu",
    };
    LIST_EACH (process, &exported->processes)
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            exported_add(exported, "processes/%zu/%s", *process, routes[i]);
}

const struct service process_service = {
    .routes = (const struct route[]){{.path = "processes/{process}/phases", .answer = answer_phases},
                                     {.path = "processes/{process}/kernels", .answer = answer_kernels},
                                     {.path = "processes/{process}/ranges", .answer = answer_ranges},
                                     {.path = "processes/{process}/counters", .answer = answer_counters},
                                     {.path = "processes/{process}/durations",
                                      .answer = answer_durations,
                                      .is_slow = true,
                                      .stops_with_client = true},
                                     {.path = "processes/{process}/inputs",
                                      .answer = answer_inputs,
                                      .is_slow = true,
                                      .stops_with_client = true},
                                     {.path = "processes/{process}/flame",
                                      .answer = answer_flame,
                                      .is_slow = true,
                                      .stops_with_client = true},
                                     {0}},
    .list_exported = list_exported,
};
