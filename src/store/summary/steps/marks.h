#pragma once

/* The ranges on the host that mark steps. They must come in order of their start. */

#include "store/names.h"
#include "store/summary/steps/timeline.h"

struct mark;

struct marks {
    const struct names *names;
    LIST(struct mark) list;
    struct tally numbered; /* the latest mark of each ProfilerStep#N */
    size_t last_found;
};

/* Adds a step to `steps`, unless the mark repeats one. */
void marks_add(struct marks *marks, const struct span_row *span, struct row_list *steps);
/* Of the marks around that time, the one that began last. The result holds until the next marks_add. */
const struct step_claim *marks_find(struct marks *marks, int64_t time_ns);
void marks_free(struct marks *marks);
