#include "store/summary/steps/steps.h"

#include "store/summary/steps/details.h"
#include "store/summary/steps/infer.h"

#include <stdlib.h>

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
    const struct step_claim *claim =
        marks_find(&steps->marks, work->launched_early ? INT64_MIN : launched_ns);
    timeline_add(&steps->timeline, work->event, class, claim);
    if (!work->launch || !claim->step || !steps->details.phases.count)
        return;
    ((struct step_summary_row *)steps->timeline.steps.items)[claim->step - 1].has_launches = true;
    details_add_work(&steps->details, launched_ns, work->event->end_ns - work->event->start_ns);
}

int steps_finish(struct steps *steps, struct profile *profile, size_t process, const struct kernels *kernels,
                 struct row_list *rows, struct error *err) {
    *rows = timeline_finish(&steps->timeline);
    int status = details_finish(&steps->details, &steps->marks, rows, profile, process, err);
    marks_free(&steps->marks);
    free(steps);
    return rows->count ? status : steps_infer(profile, process, kernels, rows, err);
}
