/* Threads that keep using the GPU while gputap comes and goes. They spend most of their time in the driver.
 */

#include "job.h"

#include <stdlib.h>
#include <sys/wait.h>

#define MAX_THREADS 1024

static const struct kernel step_kernel = {"step", 32, 0, MILLISECOND_NS};

static struct worker {
    void (*round)(void);
    _Atomic long rounds;
} workers[MAX_THREADS];
static int worker_count;

static pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, run, argument) == 0);
    return thread;
}

static void *work(void *argument) {
    for (struct worker *worker = argument;; worker->rounds++)
        worker->round();
    return NULL;
}

void start_workers(void (*round)(void), long count) {
    for (long i = 0; i < count; i++) {
        workers[worker_count].round = round;
        start_thread(work, &workers[worker_count++]);
    }
}

void await_workers(void) {
    long goals[MAX_THREADS];
    int count = worker_count;
    for (int i = 0; i < count; i++)
        goals[i] = workers[i].rounds + 2;
    for (int i = 0; i < count; i++)
        while (workers[i].rounds < goals[i])
            clock_sleep_ns(MILLISECOND_NS);
}

static void *launch_with_crowd(void *barrier) {
    pthread_barrier_wait(barrier);
    launch(&scale_kernel, 10);
    pthread_barrier_wait(barrier);
    return NULL;
}

void launch_from_crowd(long count) {
    pthread_t threads[MAX_THREADS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(launch_with_crowd, &barrier);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

void round_of_launches(void) {
    launch(&step_kernel, 1);
    CHECK(cudaStreamSynchronize() == 0);
}

void round_of_replays(void) {
    replay(1);
    CHECK(cudaStreamSynchronize() == 0);
}

void round_of_captures(void) {
    begin_capture();
    clock_sleep_ns(5 * MILLISECOND_NS);
    end_capture();
    round_of_replays();
}

static void *make_one_round(void *unused) {
    round_of_launches();
    return unused;
}

void round_of_brief_threads(void) {
    pthread_join(start_thread(make_one_round, NULL), NULL);
}

/* The child passes the gate, which may have been closed at the fork, and runs the exit handlers. */
void round_of_forks(void) {
    __typeof__(cuCtxSetCurrent) *gated_call = DRIVER(cuCtxSetCurrent);
    pid_t child = fork();
    if (child == 0) {
        alarm(5);
        exit(gated_call(NULL));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == ERROR_NOT_INITIALISED);
}

void round_of_module_loads(void) {
    CHECK(DRIVER(cuModuleLoadData)() == 0);
    clock_sleep_ns(MILLISECOND_NS);
}
