#include "report/json_parts.h"

static json_t *step_json(const struct step_view *view, const struct step *step) {
    struct gpu_time time = step_gpu_time(step->row);
    return json_pack("{sI sI sI sn sb sb ss? so sI sI sI sI sI sI sI sI sI sI}", "index",
                     (json_int_t)(step - view->steps.items), "start_ns", step->row->start_ns, "duration_ns",
                     step->row->duration_ns, "loss", "outlier", step->outlier, "partial", step->partial,
                     "name", step->name, "number", json_number_or_null(step->number), "gpu_events",
                     time.all_events, "span_ns", time.span_ns, "busy_ns", time.busy_ns, "idle_ns",
                     time.idle_ns, "compute_ns", time.compute_ns, "comm_ns", time.comm_ns, "memory_ns",
                     time.memory_ns, "exposed_comm_ns", time.exposed_comm_ns, "exposed_memory_ns",
                     time.exposed_memory_ns, "overlap_ns", time.overlap_ns);
}

void add_step_keys(json_t *process, const struct analysis *analysis) {
    const struct step_view *view = &analysis->steps;
    json_object_update_new(process, json_pack("{s[] s[]}", "steps", "inferred_steps"));
    json_t *steps = json_object_get(process, view->inferred ? "inferred_steps" : "steps");
    LIST_EACH (step, &view->steps)
        json_array_append_new(steps, step_json(view, step));
}
