#include "store/summary/steps/steps.h"

#include "store/summary/steps/infer.h"
#include "store/summary/steps/marks.h"

#include <stdlib.h>

struct steps {
    struct marks marks;
    struct timeline timeline;
};

struct steps *steps_start(const struct names *names) {
    struct steps *steps = must_calloc(1, sizeof *steps);
    steps->marks.names = names;
    return steps;
}

void steps_add_span(struct steps *steps, const struct span_row *mark) {
    if (mark->kind != SPAN_STEP)
        return;
    marks_add(&steps->marks, mark, &steps->timeline.steps);
}

void steps_add_work(struct steps *steps, const struct gpu_work *work, enum gpu_class class) {
    int64_t launched_ns = work->launch ? work->launch->start_ns : work->event->start_ns;
    timeline_add(&steps->timeline, work->event, class,
                 marks_find(&steps->marks, work->launched_early ? INT64_MIN : launched_ns));
}

int steps_finish(struct steps *steps, struct profile *profile, size_t process, const struct kernels *kernels,
                 struct row_list *rows, struct error *err) {
    *rows = timeline_finish(&steps->timeline);
    marks_free(&steps->marks);
    free(steps);
    return rows->count ? 0 : steps_infer(profile, process, kernels, rows, err);
}
