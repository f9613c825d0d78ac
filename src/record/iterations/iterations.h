#pragma once

/* A capture by iteration. Every source records from the attach on, since none can be switched on between two
 * steps without holding the job. Afterwards the rows are cut to the steps that were asked for. */

#include "record/roster.h"

struct iteration_request {
    int64_t count, skip; /* a count of 0 is a capture by time */
    int64_t timeout_ns;  /* for the first step, and for each later one */
};

/* Zero it, then set the first four. For the capture's thread. */
struct iterations {
    struct iteration_request request;
    struct roster *roster;
    const char *profile_path;
    bool runs_command;

    int64_t done; /* of those asked for, in the process that has the fewest */
    int64_t seen, last_step_ns;
    int64_t gpu_since_ns, next_inference_ns, events_per_step, inferred_from_ns;
    bool timed_out;
};

/* Whether the capture should end: it has its steps, or has waited too long for one. In a fleet it also
 * arms the rendezvous, and says no until the start is known. */
bool iterations_poll(struct iterations *iterations, int64_t now_ns);
/* Once the targets' threads are joined. It cuts their rows, or adds a warning that says why not. */
void iterations_finish(struct iterations *iterations);
