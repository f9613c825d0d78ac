#pragma once

/* What the source `steps` knows of a step beside its times: its phases, kind, batch size and loss. */

#include "store/summary/steps/marks.h"

struct phase_span;

struct details {
    const struct names *names;
    LIST(struct phase_span) phases;
    LIST(uint32_t) args; /* of each step */
};

/* Spans come in order of their start. The second is for the span that has just added the last step. */
void details_add_phase(struct details *details, const struct span_row *span);
void details_add_step(struct details *details, const struct span_row *span, struct row_list *steps);
void details_add_work(struct details *details, int64_t launched_ns, int64_t duration_ns);
/* Completes the steps, and frees the details. */
int details_finish(struct details *details, struct marks *marks, struct row_list *steps,
                   struct profile *profile, size_t process, struct error *err);
