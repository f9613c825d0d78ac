#pragma once

/* Findings: what is wrong with a job, the evidence, the line, and the fix. They own their texts, in which
 * `backquotes` mark code. */

#include "store/stack_tree.h"

struct evidence {
    const char *name; /* of `value`, with its unit */
    int64_t value;
    char *text;
    struct code_line code; /* that it speaks of, or none */
};

struct finding {
    const char *rule;
    char *title, *advice;
    int64_t cost_ns; /* the most that the fix could win */
    int64_t weight;  /* by the rule's own measure */
    struct code_line source;
    LIST(int64_t) steps;
    LIST(struct evidence) evidence;
    size_t process;         /* where it weighs most; all the above is of this one */
    LIST(size_t) processes; /* in order */
};

struct findings {
    LIST(struct finding) list; /* the costliest first */
    struct intern_table causes;
};

/* The findings need freeing even if it fails. */
int diagnose(struct findings *findings, struct profile *profile, struct process_range range,
             struct error *err);
void findings_free(struct findings *findings);
