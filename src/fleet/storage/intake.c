#include "fleet/storage/internal.h"

#include <string.h>
#include <sys/queue.h>

/* They mostly wait for the disk or the store. */
#define THREAD_COUNT 8

struct job {
    struct part part;
    enum { JOB_WAITING, JOB_RUNNING, JOB_FAILED } state;
    struct error failure;
    TAILQ_ENTRY(job) link;
};

struct intake {
    struct storage *storage;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, job) jobs;
    pthread_t threads[THREAD_COUNT];
    size_t thread_count;
};

static void drop(struct intake *intake, struct job *job) {
    TAILQ_REMOVE(&intake->jobs, job, link);
    free(job);
}

static void *work(void *context) {
    struct intake *intake = context;
    pthread_mutex_lock(&intake->lock);
    while (!intake->storage->stopping) {
        struct job *job = TAILQ_FIRST(&intake->jobs);
        while (job && job->state != JOB_WAITING)
            job = TAILQ_NEXT(job, link);
        if (!job) {
            pthread_cond_wait(&intake->changed, &intake->lock);
            continue;
        }
        job->state = JOB_RUNNING;
        pthread_mutex_unlock(&intake->lock);
        int status = part_store(intake->storage, &job->part, &job->failure);
        pthread_mutex_lock(&intake->lock);
        if (status < 0)
            job->state = JOB_FAILED;
        else
            drop(intake, job);
    }
    pthread_mutex_unlock(&intake->lock);
    return NULL;
}

struct intake *intake_open(struct storage *storage) {
    struct intake *intake = must_calloc(1, sizeof *intake);
    *intake = (struct intake){storage, PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&intake->jobs);
    return intake;
}

int intake_start(struct intake *intake, struct error *err) {
    for (; intake->thread_count < THREAD_COUNT; intake->thread_count++)
        if ((errno = pthread_create(&intake->threads[intake->thread_count], NULL, work, intake)))
            return error_from_errno(err, "cannot start a thread");
    return 0;
}

void intake_add(struct intake *intake, const struct part *part) {
    struct job *job = must_calloc(1, sizeof *job);
    job->part = *part;
    pthread_mutex_lock(&intake->lock);
    TAILQ_INSERT_TAIL(&intake->jobs, job, link);
    pthread_cond_signal(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
}

int intake_ask(struct intake *intake, const struct part *part, struct error *err) {
    pthread_mutex_lock(&intake->lock);
    struct job *job = TAILQ_FIRST(&intake->jobs);
    while (job &&
           (strcmp(job->part.instance, part->instance) != 0 || strcmp(job->part.capture, part->capture) != 0))
        job = TAILQ_NEXT(job, link);
    int answer = !job ? 0 : job->state == JOB_FAILED ? -1 : 1;
    if (answer < 0) {
        *err = job->failure;
        drop(intake, job);
    }
    pthread_mutex_unlock(&intake->lock);
    return answer;
}

void intake_forget(struct intake *intake, const char *capture) {
    pthread_mutex_lock(&intake->lock);
    for (struct job *job = TAILQ_FIRST(&intake->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->state != JOB_RUNNING && (!capture || strcmp(job->part.capture, capture) == 0))
            drop(intake, job);
    }
    pthread_mutex_unlock(&intake->lock);
}

void intake_stop(struct intake *intake) {
    pthread_mutex_lock(&intake->lock);
    pthread_cond_broadcast(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
    while (intake->thread_count)
        pthread_join(intake->threads[--intake->thread_count], NULL);
    intake_forget(intake, NULL);
}
