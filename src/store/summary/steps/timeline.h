#pragma once

/* Gives each instant of each device's time to at most one step. Events must come in order of their start. */

#include "store/row_list.h"
#include "store/rows.h"
#include "store/summary/steps/rows.h"
#include "store/summary_rows.h"

/* The step that some work belongs to, and the time in which the GPU's waiting counts for that step. */
struct step_claim {
    int64_t start_ns, end_ns;
    uint32_t step; /* its place in the rows, from 1; 0 is no step */
};

struct timeline {
    struct row_list steps; /* step_summary_row */
    struct tally devices;
    size_t last_device;
};

void timeline_add(struct timeline *timeline, const struct gpu_event_row *event, enum gpu_class class,
                  const struct step_claim *claim);
/* Hands the steps on, and frees the rest. */
struct row_list timeline_finish(struct timeline *timeline);
