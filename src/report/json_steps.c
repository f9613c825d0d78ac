/* A process may have a million steps, which as JSON values would take gigabytes. So they are printed. */

#include "report/flops/steps.h"
#include "report/json_parts.h"

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void write_number(FILE *out, const char *key, int64_t number) {
    if (number == UNKNOWN_NUMBER)
        fprintf(out, "\"%s\":null", key);
    else
        fprintf(out, "\"%s\":%jd", key, number);
}

/* The word is one of ours, and needs no escape. */
static void write_word(FILE *out, const char *key, const char *word) {
    if (word)
        fprintf(out, ",\"%s\":\"%s\"", key, word);
    else
        fprintf(out, ",\"%s\":null", key);
}

static void write_details(FILE *out, const struct step_summary_row *row) {
    json_auto_t *loss = (row->has_loss ? json_real(row->loss) : NULL) ?: json_null();
    fputs(",\"loss\":", out);
    json_dumpf(loss, out, JSON_ENCODE_ANY);
    write_word(out, "loss_not_finite", loss_word(row->loss));
    write_word(out, "kind", step_kind_name(row));
    fputc(',', out);
    write_number(out, "batch_size", row->batch_size ? (int64_t)row->batch_size : UNKNOWN_NUMBER);
    fputs(",\"phases\":{", out);
    const char *separator = "";
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (!row->phase_ns[phase])
            continue;
        fprintf(out, "%s\"%s\":{\"host_ns\":%jd,", separator, step_phase_names[phase], row->phase_ns[phase]);
        write_number(out, "gpu_ns", step_phase_gpu_ns(row, phase));
        fputc('}', out);
        separator = ",";
    }
    fputc('}', out);
}

/* It leaves the object open. */
static void write_step(FILE *out, const struct step_view *view, const struct step *step) {
    fprintf(out, "{\"index\":%td,\"start_ns\":%jd,\"duration_ns\":%jd,\"outlier\":%s,\"partial\":%s",
            step - view->steps.items, step->row->start_ns, step->row->duration_ns, boolean(step->outlier),
            boolean(step->partial));
    json_auto_t *name = json_text_or_null(step->name);
    fputs(",\"name\":", out);
    json_dumpf(name, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    fputc(',', out);
    write_number(out, "number", step->number);
    write_details(out, step->row);
    if (step->row->lacks_gpu) {
        fputs(",\"gpu_events\":null,\"gpu_time\":null", out);
        return;
    }
    struct gpu_time time = step_gpu_time(step->row);
    fprintf(out,
            ",\"gpu_events\":%jd,\"gpu_time\":{\"span_ns\":%jd,\"busy_ns\":%jd,\"idle_ns\":%jd,"
            "\"compute_ns\":%jd,\"comm_ns\":%jd,\"memory_ns\":%jd,\"exposed_comm_ns\":%jd,"
            "\"exposed_memory_ns\":%jd,\"overlap_ns\":%jd}",
            time.all_events, time.span_ns, time.busy_ns, time.idle_ns, time.compute_ns, time.comm_ns,
            time.memory_ns, time.exposed_comm_ns, time.exposed_memory_ns, time.overlap_ns);
}

static void write_steps(FILE *out, const char *key, const struct analysis *analysis, bool holds_them) {
    const struct step_view *view = &analysis->steps;
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; holds_them && i < view->steps.count; i++) {
        fputs(i ? "," : "", out);
        write_step(out, view, &view->steps.items[i]);
        write_step_flops(out, analysis, i);
        fputc('}', out);
    }
    fputc(']', out);
}

void write_step_keys(FILE *out, const struct analysis *analysis) {
    const struct step_view *view = &analysis->steps;
    fprintf(out, ",\"steps_truncated\":%s", boolean(view->truncated));
    write_steps(out, "steps", analysis, !view->inferred);
    write_steps(out, "inferred_steps", analysis, view->inferred);
}
