#include "serve/worker.h"

#include <event2/event.h>

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, task) tasks;
    bool is_ending, should_tidy;
};

/* False at the end. There may be no task. */
static bool await_work(struct worker *worker, struct task **task_ret) {
    pthread_mutex_lock(&worker->lock);
    while (STAILQ_EMPTY(&worker->tasks) && !worker->is_ending && !worker->should_tidy)
        pthread_cond_wait(&worker->changed, &worker->lock);
    struct task *task = STAILQ_FIRST(&worker->tasks);
    if (task)
        STAILQ_REMOVE_HEAD(&worker->tasks, link);
    bool goes_on = task || !worker->is_ending;
    worker->should_tidy = false;
    pthread_mutex_unlock(&worker->lock);
    *task_ret = task;
    return goes_on;
}

static void *work(void *worker) {
    AUTO(desk_free) struct desk desk = {0};
    for (struct task *task; await_work(worker, &task); desk_tidy(&desk)) {
        if (!task)
            continue;
        if (exchange_is_cancelled(&task->exchange))
            exchange_fail(&task->exchange, STATUS_BAD_REQUEST, CANCELLED);
        else if (task->only_fetches)
            router_find_subject(&task->exchange, true);
        else
            router_answer(&desk, &task->exchange);
        event_active(task->done, 0, 0);
    }
    return NULL;
}

struct worker *worker_start(void) {
    struct worker *worker = must_calloc(1, sizeof *worker);
    *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&worker->tasks);
    if (pthread_create(&worker->thread, NULL, work, worker) == 0)
        return worker;
    free(worker);
    return NULL;
}

void worker_add(struct worker *worker, struct task *task) {
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->tasks, task, link);
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void worker_tidy(struct worker *worker) {
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->should_tidy = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void worker_end(struct worker *worker) {
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->is_ending = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}
