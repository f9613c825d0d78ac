#pragma once

/* Shares time out among places. Tracing gives the exact time of each kind of gap, and the samples that fell
 * in gaps of that kind tell how it divides. */

#include "store/summary/delays/episodes.h"

/* Zero is the empty one. */
struct delay_ledger {
    struct tally kinds, shares;
    uint32_t round;   /* of earlier ones, only the time spent compiling counts */
    bool is_trailing; /* after the last GPU work, which may be the job's end, only that and waits for data do
                       */
    struct episodes episodes[DELAY_CAUSE_COUNT];
};

/* Adds time to the kind of gap that would be at this place if no sample fell in it. Returns its number. */
uint32_t delay_ledger_add_time(struct delay_ledger *ledger, const struct delay_place *unsampled,
                               bool is_stall, int64_t time_ns);
void delay_ledger_add_sample(struct delay_ledger *ledger, uint32_t kind, const struct delay_place *place,
                             int64_t weight_ns);
void delay_ledger_add_episode(struct delay_ledger *ledger, enum delay_cause cause, int64_t start_ns,
                              int64_t end_ns, int64_t delay_ns);
/* What came so far was outside the time that is judged. */
void delay_ledger_restart(struct delay_ledger *ledger);
/* Frees the ledger. What the delays leave of `judged_ns` has no cause. */
void delay_ledger_finish(struct delay_ledger *ledger, int64_t judged_ns, struct row_list *delays,
                         struct row_list *episodes);
