#pragma once

/* Finds one thread's steps of inference: each round of `generate`, or each turn of a server. */

#include "record/steps/ledger.h"

struct serving {
    struct found_step step; /* under way, or ended but open to a tail; its start is 0 if that was not seen */
    bool has_batch, in_turn, in_tail, in_request;
    bool is_first_token;
    uint32_t turns;
};

/* These two return true with a step that is whole. `record` has our time, thread id and name. */
bool serving_see(struct serving *serving, const struct step_record *record, struct found_step *step_ret);
/* For the turn that ended before `time_ns`, and that no tail has followed. */
bool serving_take_turn(struct serving *serving, int64_t time_ns, struct found_step *step_ret);
