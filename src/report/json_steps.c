/* A process may have a million steps, which as JSON values would take gigabytes. So they are printed. */

#include "report/json_parts.h"

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void write_step(FILE *out, const struct step_view *view, const struct step *step) {
    fprintf(out,
            "{\"index\":%td,\"start_ns\":%jd,\"duration_ns\":%jd,\"loss\":null,\"outlier\":%s,\"partial\":%s",
            step - view->steps.items, step->row->start_ns, step->row->duration_ns, boolean(step->outlier),
            boolean(step->partial));
    json_auto_t *name = json_text_or_null(step->name);
    fputs(",\"name\":", out);
    json_dumpf(name, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    if (step->number == UNKNOWN_NUMBER)
        fputs(",\"number\":null", out);
    else
        fprintf(out, ",\"number\":%jd", step->number);
    struct gpu_time time = step_gpu_time(step->row);
    fprintf(out,
            ",\"gpu_events\":%jd,\"gpu_time\":{\"span_ns\":%jd,\"busy_ns\":%jd,\"idle_ns\":%jd,"
            "\"compute_ns\":%jd,\"comm_ns\":%jd,\"memory_ns\":%jd,\"exposed_comm_ns\":%jd,"
            "\"exposed_memory_ns\":%jd,\"overlap_ns\":%jd}}",
            time.all_events, time.span_ns, time.busy_ns, time.idle_ns, time.compute_ns, time.comm_ns,
            time.memory_ns, time.exposed_comm_ns, time.exposed_memory_ns, time.overlap_ns);
}

static void write_steps(FILE *out, const char *key, const struct step_view *view, bool holds_them) {
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; holds_them && i < view->steps.count; i++) {
        fputs(i ? "," : "", out);
        write_step(out, view, &view->steps.items[i]);
    }
    fputc(']', out);
}

void write_step_keys(FILE *out, const struct analysis *analysis) {
    const struct step_view *view = &analysis->steps;
    fprintf(out, ",\"steps_truncated\":%s", boolean(view->truncated));
    write_steps(out, "steps", view, !view->inferred);
    write_steps(out, "inferred_steps", view, view->inferred);
}
