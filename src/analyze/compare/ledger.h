#pragma once

/* The work of some of a process's steps. */

#include "analyze/analysis.h"
#include "analyze/compare/work.h"

/* A work_name, by ids. */
struct work_key {
    uint32_t kind, class, name, file;
    int32_t line;
};

struct ledger_entry {
    struct ledger_key {
        uint32_t step; /* or its group */
        struct work_key work;
    } key;
    struct work_amount amount;
};

struct gpu_work;
struct span_row;

/* Sees what ledger_fill reads: all spans, and the GPU work of the steps that are held. */
struct ledger_watcher {
    void (*see_span)(void *context, const struct span_row *span);
    void (*see_work)(void *context, uint32_t step, const struct gpu_work *work, enum gpu_class class);
    void *context;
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
    struct tally entries; /* ledger_entry */

    /* These may be set before it is filled. */
    const uint8_t *groups; /* by step: those of one group share their entries */
    bool is_one_step;      /* all GPU work is the first step's */
    struct ledger_watcher watcher;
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
/* The texts of these two are the analysis's. */
struct work_name ledger_name(const struct step_ledger *ledger, const struct work_key *key);
work_list ledger_work(const struct step_ledger *ledger, size_t step);
void ledger_free(struct step_ledger *ledger);

/* step_work.c: reads all of the process's events once. */
int ledger_fill(struct step_ledger *ledger, struct error *err);
