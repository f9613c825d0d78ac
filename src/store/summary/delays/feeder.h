#pragma once

/* The samples of the thread that feeds the GPU or runs the steps, each with what tracing and the other
 * threads tell of its instant. */

#include "store/rows.h"
#include "store/summary/delays/queue.h"
#include "store/summary/delays/roles.h"

struct sighting {
    int64_t time_ns, weight_ns;
    int64_t queued_ns; /* of its weight, in which it waited for a CPU */
    uint32_t tid, stack_id, operator_name;
    uint32_t holder_tid, holder_stack_id; /* of the GIL, if it is blocked and another thread has that */
    enum thread_wait wait;
    bool in_gc, in_operator;
    bool is_quiet; /* the process's operators are traced, and none has run lately */
};

struct feeder {
    uint32_t tid;         /* 0 if Python was not sampled */
    struct tally threads; /* all that were sampled */
    int64_t longest_sampled_ns;
    struct python_sample_row holders[2]; /* of the GIL: the last, and the last of another thread */
    QUEUE(struct sighting) sightings;
};

/* Makes a first choice of the thread. Returns the roles of all that was sampled. */
unsigned feeder_start(struct feeder *feeder, const struct row_list *python_summary, struct roles *roles,
                      uint32_t main_tid);
/* The thread takes over if it lives in Python, as autograd's does not. */
void feeder_offer(struct feeder *feeder, uint32_t tid);
/* Of any thread, in order of time. Returns the sighting, for the caller to add what tracing tells. */
struct sighting *feeder_add(struct feeder *feeder, const struct python_sample_row *sample);
/* The feeder's next one within this time, or NULL. It forgets all earlier ones. */
const struct sighting *feeder_next(struct feeder *feeder, int64_t start_ns, int64_t end_ns);
void feeder_free(struct feeder *feeder);
