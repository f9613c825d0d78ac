#pragma once

/* Steps for a job in which nothing marks any, from the period of its GPU work. */

#include "record/target.h"

struct inferred_steps {
    stretch_list steps; /* from launch to launch, where those were recorded */
    int64_t events_per_step;
};

/* The steps need freeing even if it fails. */
int inferred_steps_find(struct profile *profile, size_t process, struct inferred_steps *found,
                        struct error *err);
/* Makes them the steps of a target whose thread is joined. */
void inferred_steps_store(struct target *target, const struct inferred_steps *found);
