#pragma once

/* The catalogue's table of captures. */

#include "fleet/dispatch/state.h"

/* What a running capture stores of itself. The calls that take one take over `nodes`. */
struct checkpoint {
    const char *state;
    int64_t start_unix_ns; /* or 0 */
    size_t failed_count;
    json_t *nodes;
};

struct outcome {
    const char *error;
    const json_t *warnings;
    const struct manifest *manifest; /* NULL if there is no profile. Its warnings replace the others. */
    int64_t bytes;
    bool keeps_parts; /* after a merge that failed, until the capture is deleted */
};

/* A capture that is about to begin. */
struct plan {
    const char *name;
    int64_t node_timeout_ms;
    json_t *settings, *targets; /* the second as they were asked for */
    json_t *nodes;              /* by instance, each as members_json gives it */
    json_t *warnings, *keywords;
    const char *trigger, *reason; /* NULL unless a watch asked for it */
    const char *precedes;         /* the capture whose minute before it is, or NULL */
};

int history_add_plan(struct request *request, const char *id, const struct plan *plan, struct error *err);
/* As the API shows it. The error's number is ENOENT if there is none. */
json_t *history_load(struct fleet *fleet, const char *id, struct error *err);
/* Those that have work left, oldest first: [{id, is_stale, is_collecting}]. A stale one should have started
 * long ago, and one that collects has not begun to merge. */
json_t *history_unsettled(struct fleet *fleet, struct error *err);
/* Gives 1, or 0 if the capture has been cancelled, or -1. */
int64_t history_store(struct fleet *fleet, const char *id, struct checkpoint checkpoint, struct error *err);
int history_settle(struct fleet *fleet, const char *id, struct checkpoint checkpoint,
                   const struct outcome *outcome, struct error *err);

int reply_capture(struct request *request, const char *id, struct error *err);
int answer_captures(struct request *request, struct error *err);
int answer_capture(struct request *request, struct error *err);
int answer_cancel(struct request *request, struct error *err);
int answer_delete(struct request *request, struct error *err);
