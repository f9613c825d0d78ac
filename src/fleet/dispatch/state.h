#pragma once

/* What the server knows of its nodes, and of the captures that run on them. One lock guards it all. That is
 * never held while the catalogue or storage is called, so the loop may take it. */

#include "base/clock.h"
#include "base/intern.h"
#include "fleet/dispatch/dispatch.h"
#include "fleet/fleet.h"

/* Lives as long as the server. */
struct node {
    char *instance;
    char *host, *version, *run; /* as its agent says; `run` tells one agent process from another */
    int64_t revision;           /* changes with what a poll would be told */
    int64_t seen_ns;            /* 0 if no agent has come since the server started */
    int64_t next_poll_due_ns;   /* it counts as connected between two polls, until then */
    struct waiters polls, viewers;
    json_t *cards, *processes, *watched; /* or NULL */
    int64_t processes_seen_ns, processes_wanted_until_ns;
    char *conflict; /* names another agent that claims the instance */
    int64_t conflict_ns;
    struct member *member;           /* while a capture needs it */
    char last_part[CAPTURE_ID_SIZE]; /* the latest capture that took its part */
};

enum member_state {
    MEMBER_WAITING,
    MEMBER_ATTACHING,
    MEMBER_ARMED,
    MEMBER_RECORDING,
    MEMBER_ANALYSING,
    MEMBER_UPLOADING,
    MEMBER_DONE, /* this and those below have ended */
    MEMBER_FAILED,
    MEMBER_CANCELLED,
    MEMBER_STATE_COUNT,
};

/* A node's share in a capture. */
struct member {
    struct live_capture *capture;
    struct node *node;
    json_t *targets;
    enum member_state state;
    int64_t done, all;
    char *error;
    int64_t clock_uncertainty_ns; /* or UNKNOWN_NUMBER */
    int64_t first_step_unix_ns;   /* or 0 */
    int64_t heard_ns, moved_ns;   /* its last sign of life, and of progress */
};

struct live_capture {
    struct fleet *fleet;
    char id[CAPTURE_ID_SIZE];
    json_t *row; /* as the catalogue had it when the capture began or was resumed */
    struct order_settings settings;
    int64_t node_timeout_ns;
    int64_t start_unix_ns;       /* 0 until it is chosen and stored */
    LIST(struct member) members; /* they never move */
    size_t in_state[MEMBER_STATE_COUNT];
    struct error delay; /* why parts or the merge wait for storage; or empty */
    bool is_cancelled, has_ended;
    pthread_t thread;
    pthread_cond_t changed;
};

struct dispatch {
    pthread_mutex_t lock;
    struct intern_table instances; /* an id is an index into `nodes`, from 1 */
    LIST(struct node *) nodes;
    LIST(struct live_capture *) captures;
    bool is_closing;
};

static inline void dispatch_unlock(struct dispatch **dispatch) {
    pthread_mutex_unlock(&(*dispatch)->lock);
}

static inline struct dispatch *dispatch_lock(const struct fleet *fleet) {
    pthread_mutex_lock(&fleet->dispatch->lock);
    return fleet->dispatch;
}

/* Declares `dispatch`, which is locked to the end of the scope. */
#define LOCK_DISPATCH(fleet) AUTO(dispatch_unlock) struct dispatch *dispatch = dispatch_lock(fleet)
