/* Usage: hammer BOARD [storm] ACTIVITY...
 * Runs each activity on a thread, the first on the main one, and exits with 1 at the first wrong result.
 * BOARD is a file that the test maps too. `storm` adds a stream of numbered signals. */

#include "hammer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_THREADS 32

struct worker {
    const struct activity *activity;
    pthread_t thread;
};

static volatile struct {
    uint64_t stop;
    uint64_t rounds[MAX_THREADS];
} * board;

static struct worker workers[MAX_THREADS];
static pid_t job_pid;

void fail(const char *function, const char *condition) {
    fprintf(stderr, "wrong result in %s: %s (errno %d)\n", function, condition, errno);
    _exit(1);
}

void start_peer(void (*round)(void)) {
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == job_pid)
        round();
    _exit(0);
}

void work_briefly(void) {
    for (volatile int i = 0; i < 20000;)
        i++;
}

static void send_numbered_signal(void) {
    static int sent;
    if (sigqueue(job_pid, SIGRTMIN, (union sigval){.sival_int = sent}) == 0)
        sent++;
    usleep(50);
}

static void take_numbered_signal(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    static int received;
    CHECK(info->si_value.sival_int == received++);
    /* Time in a handler that may have interrupted malloc, which is no safe point. */
    for (volatile int i = 0; i < 5000;)
        i++;
}

static void *run_worker(void *argument) {
    struct worker *worker = argument;
    sigset_t wanted, found;
    sigemptyset(&wanted);
    sigemptyset(&found);
    sigaddset(&wanted, SIGUSR2);
    sigaddset(&wanted, SIGSEGV);
    if (worker != workers) /* one taker keeps the numbers in order */
        sigaddset(&wanted, SIGRTMIN);
    pthread_sigmask(SIG_SETMASK, &wanted, NULL);
    while (!board->stop) {
        worker->activity->round();
        pthread_sigmask(SIG_SETMASK, NULL, &found);
        CHECK(memcmp(&wanted, &found, sizeof(uint64_t)) == 0);
        board->rounds[worker - workers]++;
    }
    return NULL;
}

static const struct activity *find_activity(const char *name) {
    const struct activity *const lists[] = {computing_activities, waiting_activities};
    for (size_t i = 0; i < 2; i++)
        for (const struct activity *activity = lists[i]; activity->name; activity++)
            if (strcmp(activity->name, name) == 0)
                return activity;
    fail(__func__, name);
}

static void start_storm(void) {
    sigset_t numbered;
    sigemptyset(&numbered);
    sigaddset(&numbered, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &numbered, NULL);
    struct sigaction action = {.sa_sigaction = take_numbered_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    start_peer(send_numbered_signal);
}

int main(int argc, char **argv) {
    CHECK(argc > 2 && argc <= MAX_THREADS);
    job_pid = getpid();
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    CHECK(board != MAP_FAILED);
    int count = 0;
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "storm") == 0) {
            start_storm();
            continue;
        }
        const struct activity *activity = workers[count++].activity = find_activity(argv[i]);
        if (activity->prepare)
            activity->prepare();
    }
    CHECK(count > 0);
    for (int i = 1; i < count; i++)
        CHECK(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0);
    puts("ready");
    fflush(stdout);
    run_worker(&workers[0]);
    for (int i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    return 0;
}
