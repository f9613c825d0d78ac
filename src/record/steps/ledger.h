#pragma once

/* Stores one process's steps. A step waits here while its loss is still on the GPU. */

#include "record/steps/phases.h"
#include "record/target.h"
#include "wire/steps.h"

struct found_step {
    int64_t start_ns, end_ns;
    pid_t tid;
    enum step_kind kind;
    uint32_t entry_point; /* a name */
    uint32_t batch_size;  /* 0 if it is not known */
    bool lacks_start;     /* it began notably before `start_ns`, at a time that is not known */
};

struct waiting_step {
    struct found_step step;
    int64_t phase_ns[PHASE_COUNT];
};

/* Zero it, then set the first. */
struct ledger {
    struct target *target;
    int64_t last_end_ns;
    int64_t lost_until_ns; /* earlier losses did not fit */
    int64_t left_out;      /* steps that ran beside another thread's, and the phases of overlong ones */
    LIST(struct waiting_step) waiting;
    LIST(struct step_record) losses; /* with our time and thread id */
};

/* Takes the step's phases out of `phases`, which may be NULL. */
void ledger_add_step(struct ledger *ledger, const struct found_step *step, struct phases *phases);
void ledger_add_loss(struct ledger *ledger, const struct step_record *record);
/* Stores the steps whose losses are all there. */
void ledger_flush(struct ledger *ledger);
/* Stores the rest, and frees all. */
void ledger_close(struct ledger *ledger);
