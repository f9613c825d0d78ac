#pragma once

/* Findings: what is wrong with a job, the evidence, the line, and the fix. They own their texts, in which
 * `backquotes` mark code. */

#include "analyze/overview.h"
#include "store/source_lines.h"

/* A stretch of a process's timeline, on that process's clock. Zero is none. */
struct timeline_link {
    size_t process;
    int64_t start_ns, end_ns;
};

struct evidence {
    const char *name; /* of `value`, with its unit */
    int64_t value;
    char *text;
    struct code_line code; /* that it speaks of, or none */
    struct timeline_link link;
};

/* Time that another rule's finding would count, and that is this finding's doing. */
struct explanation {
    const char *rule; /* NULL for any whose finding costs time */
    int64_t ns;
    bool everywhere; /* in any process, and not only in the finding's own */
};

struct finding {
    const char *rule;
    char *title;     /* the cause, as one plain sentence without a full stop */
    char *advice;    /* whole sentences */
    int64_t cost_ns; /* the most wall time that the fix could win, in `span_ns` */
    int64_t span_ns; /* left 0, it becomes analysis_span_ns */
    int64_t step_ns; /* the mean step, or 0; the frame sets it */
    int64_t weight;  /* by the rule's own measure; it orders findings of equal cost */
    bool ends_job;   /* or may: people see it first, whatever it costs */
    struct code_line source;
    struct excerpt excerpt; /* around the source; the frame sets it */
    LIST(int64_t) steps;    /* indexes */
    LIST(struct evidence) evidence;
    size_t process;         /* where it weighs most; all the above is of this one */
    LIST(size_t) processes; /* in order; left empty, it becomes `process` */
    bool names_processes;   /* its title says which they are */

    LIST(struct explanation) explains;
    char *cause;     /* equal for findings that are merged */
    bool is_settled; /* against the others of its process */
};

struct findings {
    LIST(struct finding) list; /* the costliest first */
    size_t inspected, skipped; /* processes that the rules of time looked at, and those that they did not */
};

/* Of the overview's processes. The findings need freeing even if it fails. */
int diagnose(struct findings *findings, const struct overview *overview, struct error *err);
/* Puts those that may end the job before the others, for a reader. */
void findings_lead_with_danger(struct findings *findings);
void findings_free(struct findings *findings);
