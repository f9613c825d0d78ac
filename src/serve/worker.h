#pragma once

/* A thread that answers the requests of one service in order. */

#include "serve/router.h"

#include <sys/queue.h>

struct event;

struct task {
    struct exchange exchange;
    struct event *done; /* made active, from the worker's thread, once the reply is whole */
    STAILQ_ENTRY(task) link;
};

struct worker;

/* NULL if no thread can be started. */
struct worker *worker_start(void);
void worker_add(struct worker *worker, struct task *task);
/* Waits for the tasks that it has. */
void worker_end(struct worker *worker);
