#pragma once

/* Adding a rule is a file, a name below, and a row in diagnose.c. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"
#include "diagnose/diagnose.h"
#include "store/metrics/rows.h"
#include "store/summary/survey.h"

#include <sys/param.h>

/* All that is being diagnosed. */
struct job {
    struct profile *profile;
    const struct overview *overview; /* its range may be one process; its cluster is of the whole profile */
    struct findings *findings;
    struct analysis **analyses; /* for job_inspect */
};

/* A rule has `examine`, `inspect` or `judge`. */
struct rule {
    const char *name;
    /* It applies to a process that has events of any of these, or to all if NULL. `judge` does not use it. */
    const char *const *sources;

    /* Reads a few summaries of every process. Each table costs 0.7 ms a process. */
    const enum table_id *tables; /* as SURVEY_TABLES */
    /* Whether `examine` may find anything. It runs before names are read, on several threads. */
    bool (*suspects)(const struct summary *summary);
    void (*examine)(const struct survey_row *row, struct findings *findings);

    /* Has every summary and view of a process at no cost of its own. Of a large job it sees only a few. */
    void (*inspect)(const struct analysis *analysis, struct findings *findings);

    /* Looks at the whole job once, after all the other rules. */
    int (*judge)(struct job *job, struct error *err);
};

#define RULE_SOURCES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The GPU waits for its host. */
extern const struct rule data_loading_rule, gc_pause_rule, recompile_rule, cpu_starved_rule,
    gil_contention_rule, host_sync_rule, between_steps_rule, launch_bound_rule;

/* The GPU's work, and iterations. */
extern const struct rule pageable_copy_rule, unbatched_rule, no_tensor_cores_rule, gpu_throttled_rule,
    loss_spike_rule, slow_step_rule;

/* The cluster. */
extern const struct rule hang_rule, slow_link_rule, slow_rank_rule, exposed_comm_rule;

/* Memory. */
extern const struct rule memory_leak_rule, cache_growth_rule, fragmentation_rule;

/* Takes over a finding, and copies its source. `process` is an index in the profile. Those of one rule are
 * merged over processes, so a rule that has several for one process adds the costliest first. */
void findings_add(struct findings *findings, const struct rule *rule, size_t process,
                  struct finding *finding);
/* `code` may be NULL. The text has no full stop, and is followed by " at " and the code. */
void finding_add_evidence(struct finding *finding, const char *name, int64_t value,
                          const struct code_line *code, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
/* Lets the last evidence open the timeline at a stretch that shows it well. */
void finding_link(struct finding *finding, size_t process, int64_t start_ns, int64_t end_ns);

/* One cause gives one finding. Says that `ns` of the cost of `rule`'s finding in the same process is this
 * one's doing; a NULL rule is any. Where half of a finding is explained, it becomes evidence of the one that
 * explains most, and lends it its source if that has none. Else its cost shrinks. */
void finding_explain(struct finding *finding, const char *rule, int64_t ns);
void finding_explain_everywhere(struct finding *finding, const char *rule, int64_t ns);
#define EXPLAINS_ALL INT64_MAX

/* The time that a cost is a share of: the longest span of a device, or else that of the steps or capture. */
int64_t analysis_span_ns(const struct analysis *analysis);
/* The mean step with the time up to the next, or 0. */
int64_t analysis_step_ns(const struct analysis *analysis);
/* The figures of a counter, which are 0 if it has none. */
struct counter_summary_row analysis_counter(const struct analysis *analysis, const char *name,
                                            uint32_t series);

/* For `judge`. Runs the rules that inspect on any process of the range, unless they have run. The analysis
 * holds while the job is diagnosed. NULL on failure. */
const struct analysis *job_inspect(struct job *job, size_t process, struct error *err);
