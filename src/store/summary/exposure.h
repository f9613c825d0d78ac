#pragma once

/* How much of each collective nothing else hid: the part of it that the process stood waiting for. */

#include "store/names.h"
#include "store/row_list.h"

/* What a collective adds to the time that those before it cover. */
struct exposed_part {
    int64_t start_ns, end_ns;
    int64_t exposed_ns;
    size_t row; /* its collective's */
};

/* Of one device, or of the host. Zero is the empty one. */
struct exposure {
    LIST(struct exposed_part) parts;
    size_t first_open;
    int64_t work_end_ns;
};

/* Collectives and work each come in order of their start, and a collective before any work that starts later.
 */
void exposure_add_collective(struct exposure *exposure, size_t row, int64_t start_ns, int64_t end_ns);
void exposure_add_work(struct exposure *exposure, int64_t start_ns, int64_t end_ns);
/* Sets `exposed_ns` in the rows, which are collective_event_row, and frees the exposure. */
void exposure_finish(struct exposure *exposure, struct row_list *rows);

/* Sets `exposed_ns` and `stack_id` in the rows from `first` on, which ran on the host. */
int exposure_on_host(struct profile *profile, size_t process, const struct names *names,
                     struct row_list *rows, size_t first, struct error *err);
