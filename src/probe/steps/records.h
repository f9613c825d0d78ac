#pragma once

/* What the source knows of the job's thread that it runs on, and how it tells the recorder. */

#include "wire/steps.h"

struct step_thread {
    uint32_t generation;
    void *open[ROLE_COUNT]; /* the frame of the outermost call under way */
    void *inner_request;    /* a generation within one, as of an assistant model */
    bool iteration_gives_loss;
    bool has_scaled, took_unscaled_loss; /* since the last update */
    bool dropped_last;
};

/* Each capture begins with it zeroed. */
struct step_thread *step_thread(void);
/* Adds the time and the thread. */
void step_send(struct step_record record);
