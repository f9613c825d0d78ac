#include "store/summary/steps/steps.h"

#include "store/summary/steps/details.h"
#include "store/summary/steps/infer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct steps {
    struct marks marks;
    struct details details;
    struct timeline timeline;
};

struct steps *steps_start(const struct names *names) {
    struct steps *steps = must_calloc(1, sizeof *steps);
    steps->marks.names = steps->details.names = names;
    return steps;
}

void steps_add_span(struct steps *steps, const struct span_row *span) {
    if (span->kind == SPAN_ASYNC)
        details_add_phase(&steps->details, span);
    if (span->kind != SPAN_STEP)
        return;
    size_t known = steps->timeline.steps.count;
    marks_add(&steps->marks, span, &steps->timeline.steps);
    if (steps->timeline.steps.count > known)
        details_add_step(&steps->details, span, &steps->timeline.steps);
}

void steps_add_work(struct steps *steps, const struct gpu_work *work, enum gpu_class class) {
    int64_t launched_ns = work->launch ? work->launch->start_ns : work->event->start_ns;
    struct step_claim claim = *marks_find(&steps->marks, work->launched_early ? INT64_MIN : launched_ns);
    claim.start_ns = MAX(claim.start_ns, work->resumption.gpu_start_ns);
    timeline_add(&steps->timeline, work->event, class, &claim);
    if (!work->launch || !claim.step || !steps->details.phases.count)
        return;
    ((struct step_summary_row *)steps->timeline.steps.items)[claim.step - 1].has_launches = true;
    details_add_work(&steps->details, launched_ns, work->event->end_ns - work->event->start_ns);
}

/* The source `steps` starts before GPU tracing and stops after it, and either change stalls the job. */
static void blank_untraced(struct row_list *rows, const struct source_info *tracing) {
    if (!tracing || tracing->state != SOURCE_ON)
        return;
    for (EACH_ROW(struct step_summary_row, row, rows)) {
        row->lacks_gpu =
            row->is_whole && (row->start_ns < tracing->start_ns ||
                              (tracing->end_ns && row->start_ns + row->duration_ns > tracing->end_ns));
        if (!row->lacks_gpu)
            continue;
        row->gpu_events = row->compute_ns = row->exposed_comm_ns = row->exposed_memory_ns = 0;
        row->idle_ns = row->comm_ns = row->memory_ns = 0;
        row->has_launches = false;
        memset(row->phase_gpu_ns, 0, sizeof row->phase_gpu_ns);
    }
}

/* An inferred step may reach from one burst into the next. */
static void keep_recorded(struct row_list *rows, const struct process_info *process) {
    struct step_summary_row *all = rows->items;
    const struct burst_info *last = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const struct burst_info *burst = process_find_burst(process, all[i].start_ns);
        if (!burst || all[i].duration_ns > burst->gpu_end_ns - all[i].start_ns)
            continue;
        all[i].follows_rest = last && burst != last;
        all[kept++] = all[i];
        last = burst;
    }
    rows->count = kept;
}

int steps_finish(struct steps *steps, struct profile *profile, size_t process, const struct kernels *kernels,
                 struct row_list *rows, struct error *err) {
    *rows = timeline_finish(&steps->timeline);
    int status = details_finish(&steps->details, &steps->marks, rows, profile, process, err);
    const struct process_info *info = &profile_manifest(profile)->processes.items[process];
    blank_untraced(rows, process_find_source(info, "kernels"));
    marks_free(&steps->marks);
    free(steps);
    if (!rows->count)
        status = steps_infer(profile, process, kernels, rows, err);
    if (info->budget.limit_ppm)
        keep_recorded(rows, info);
    return status;
}
