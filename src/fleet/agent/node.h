#pragma once

/* What the agent's threads share. The first polls the server, one runs captures, one lists what the node
 * has, and one may watch its jobs. Each has its own client, so that none waits for another's call. */

#include "base/log.h"
#include "fleet/agent/agent.h"
#include "fleet/agent/state.h"
#include "fleet/kube/login_client.h"
#include "fleet/order.h"
#include "watch/watcher.h"

#include <pthread.h>

struct node {
    const struct agent_options *options;
    struct state state;
    struct kube_login login;
    const atomic_bool *is_stopping;
    struct watcher watcher; /* its policy is NULL if there is none */

    /* What the server said last. The lock guards all that follows, and `changed` tells of it. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic int64_t reply_count, connection_count;
    bool wants_cards, wants_processes;
    json_t *order;                 /* not yet checked, but for its id; or NULL */
    _Atomic int64_t start_unix_ns; /* of that order, or 0 */
    atomic_bool is_recalled;       /* the order has changed since it was taken, or the agent stops */
    json_t *triggered;             /* an order that a watch asked for, until ours has taken it; or NULL */
    atomic_bool is_saving_recent;
};

struct line {
    struct node *node;
    struct http_client client;
    bool was_refused; /* by 401 */
};

/* A line's calls end once `cancel` is true. */
int line_open(struct line *line, struct node *node, const atomic_bool *cancel, struct error *err);
/* Gives the client the current token. */
int line_authorize(struct line *line, struct error *err);
/* link_call, after line_authorize. */
json_t *line_call(struct line *line, const char *method, const char *path, const json_t *body,
                  int64_t timeout_ns, struct error *err);

struct clock_reading {
    int64_t to_server_ns; /* added to CLOCK_MONOTONIC, it gives Unix time on the server */
    int64_t uncertainty_ns;
};

int line_read_clock(struct line *line, struct clock_reading *reading, struct error *err);

/* How long to wait after a number of failures in a row. */
int64_t back_off_ns(int failures);

/* The other threads. Each takes a line, and returns once the agent stops. */
void *errands_run(void *argument);
void *inventory_run(void *argument);
void *policy_run(void *argument);

void policy_log_event(const json_t *event);
