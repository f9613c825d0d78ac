#pragma once

/* Stretches of time whose Python samples are wanted, once it is known which matter. */

#include "store/profile.h"
#include "store/row_list.h"
#include "store/summary/spots/rows.h"

struct window {
    int64_t start_ns, end_ns;
    uint32_t tid; /* 0 for all threads */
    uint32_t step;
};

/* Zero is none. */
struct windows {
    LIST(struct window) of_kind[SPOT_KIND_COUNT];
};

/* Past a limit they are left out. */
void windows_add(struct windows *windows, enum spot_kind kind, struct window window);
/* Appends spot_stack_row for the kinds whose bits are set, and frees the windows. */
int windows_finish(struct windows *windows, unsigned kinds, struct profile *profile, size_t process,
                   struct row_list *rows, struct error *err);
