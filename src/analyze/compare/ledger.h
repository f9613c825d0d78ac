#pragma once

/* The work of some of a process's steps. */

#include "analyze/analysis.h"
#include "analyze/compare/work.h"

/* A work_name, by ids. */
struct work_key {
    uint32_t kind, class, name, file;
    int32_t line;
};

struct step_window {
    int64_t start_ns, end_ns;
    int64_t reach_ns; /* the latest end of this one and those before it */
    uint32_t step;
};

struct step_ledger {
    const struct analysis *analysis;
    bool *holds; /* by step */
    LIST(struct step_window) windows;
    struct tally entries;
};

/* Takes over `holds`, which marks the steps to keep. */
void ledger_start(struct step_ledger *ledger, const struct analysis *analysis, bool *holds);
/* Of a step that it holds. The amount lasts until the next call. */
struct work_amount *ledger_amount(struct step_ledger *ledger, uint32_t step, const struct work_key *key);
/* Gives each step the part of the stretch that lies in it, as self time or else as total time. */
void ledger_spread(struct step_ledger *ledger, const struct work_key *key, int64_t start_ns, int64_t end_ns,
                   bool is_self);
/* Gives the amount to the steps that hold this instant. */
void ledger_add_at(struct step_ledger *ledger, const struct work_key *key, int64_t time_ns,
                   const struct work_amount *amount);
/* Its texts are the analysis's. */
work_list ledger_work(const struct step_ledger *ledger, size_t step);
void ledger_free(struct step_ledger *ledger);

/* step_work.c: reads all of the process's events once. */
int ledger_fill(struct step_ledger *ledger, struct error *err);
