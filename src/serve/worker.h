#pragma once

/* A thread that answers the requests of one service in order. */

#include "serve/router.h"

#include <sys/queue.h>

struct event;

struct task {
    struct exchange exchange;
    bool only_fetches;  /* its profile, for another worker to answer from */
    struct event *done; /* made active, from the worker's thread, once the reply is whole */
    STAILQ_ENTRY(task) link;
};

struct worker;

/* NULL if no thread can be started. */
struct worker *worker_start(void);
void worker_add(struct worker *worker, struct task *task);
/* Has it let go of dropped profiles, even if no task comes. These two take NULL too. */
void worker_tidy(struct worker *worker);
/* Waits for the tasks that it has. */
void worker_end(struct worker *worker);
