#pragma once

/* What the rules of a job that waits for its host share. Each reads one cause of `host_delays`, so that no
 * instant counts for two of them. */

#include "diagnose/rule.h"
#include "store/rows.h"
#include "store/summary/delays/rows.h"

#include <inttypes.h>

struct delay {
    const struct analysis *analysis;
    enum delay_cause cause;
    int64_t total_ns;
    int64_t span_ns; /* all the time that was judged */
    int64_t episodes;
    const struct host_episode_row *worst; /* or NULL */
    bool on_gpu;
    bool skips_slow_steps; /* its evidence leaves out what only outliers do */
};

struct delay delay_of(const struct analysis *analysis, enum delay_cause cause);
/* A job without a GPU does everything on its host, and shares its cores with the recorder. */
#define MIN_PERCENT_WITHOUT_GPU 20
/* Whether `ns` is this much of the span, and long enough to be more than chance. */
bool delay_matters(const struct delay *delay, int64_t ns, int percent);
/* The head of a loop over its rows. */
#define EACH_DELAY(row, delay)                                                                              \
    for (EACH_ROW(const struct host_delay_row, row, &(delay)->analysis->summary.tables[TABLE_HOST_DELAYS])) \
        if ((row)->place.cause == (delay)->cause)

/* Whether a library's frame is on the stack, by the start of its path and the end of its name. */
bool stack_is_below(const struct stack_node *node, const char *file, const char *function);
/* The part of the delay that was spent there. */
int64_t delay_below(const struct delay *delay, const char *file, const char *function);
/* The part in which the thread was blocked on this. */
int64_t delay_waiting(const struct delay *delay, enum thread_wait wait);
static inline bool delay_is_mostly(const struct delay *delay, int64_t part_ns) {
    return part_ns > delay->total_ns / 2;
}

/* Which of a row's two places to read. */
enum delay_side { SIDE_OWN, SIDE_BLAMED };

/* The line with most time, or an empty one. */
struct python_line delay_top_line(const struct delay *delay, enum delay_side side);
/* The operator or range with half of the time, or NULL. */
const char *delay_main_name(const struct delay *delay, enum delay_side side);
/* Whether one operator, range or line has half of the time. */
bool delay_has_one_place(const struct delay *delay);

/* "the GPU" or "the job". */
const char *delay_victim(const struct delay *delay);
/* Takes over the texts. */
struct finding delay_finding(const struct delay *delay, char *title, char *advice);
/* Adds the costliest lines as evidence: their time, `what`, and the line. The first is the source, unless
 * there is one. */
void delay_blame(struct finding *finding, const struct delay *delay, enum delay_side side, const char *what);
/* The part of it by which steps became outliers. `finding` may be NULL, or gets those steps. */
int64_t delay_in_slow_steps(const struct delay *delay, struct finding *finding);
/* Links the worst episodes, which are called `nouns`, and hands the finding over. */
void delay_report(struct findings *findings, const struct rule *rule, struct finding *finding,
                  const struct delay *delay, const char *nouns);

/* The part of the work within the model that is `cpu_starved`'s. */
int64_t starved_backward_ns(const struct analysis *analysis);
/* By how much recording can slow a host that launches as fast as it can. */
double recording_slowdown(const struct analysis *analysis);
