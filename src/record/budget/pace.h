#pragma once

/* What a burst cost a job, from the ends of its steps: how much longer the steps that the burst touched took
 * than as many take in the rests around it. */

#include "record/target.h"

struct pace {
    int64_t lost_ns; /* negative if chance outweighs the cost */
    int64_t usual_step_ns;
    size_t last_touched; /* the index of that step */
};

/* `steps` must hold no other burst. False if they are too few to tell. */
bool pace_measure(const stretch_list *steps, struct stretch burst, struct pace *pace_ret);
