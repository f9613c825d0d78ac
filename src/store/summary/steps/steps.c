#include "store/summary/steps/steps.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct steps *steps_start(const struct names *names) {
    return NULL;
}
void steps_add_mark(struct steps *steps, const struct span_row *mark) {}
void steps_add_work(struct steps *steps, const struct gpu_event_row *event, enum gpu_class class,
                    const struct launch *launch) {}
int steps_finish(struct steps *steps, struct profile *profile, size_t process, const struct kernels *kernels,
                 struct row_list *rows, struct error *err) {
    return 0;
}
