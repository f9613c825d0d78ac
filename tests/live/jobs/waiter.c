/* Usage: waiter CALL [MILLISECONDS]
 * Waits once in a system call, prints how that ended, and exits when its input closes. SIGUSR1 has a plain
 * handler, SIGUSR2 one with SA_RESTART. */

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static void announce_signal(int signal) {
    (void)signal;
    if (write(STDOUT_FILENO, "handled\n", 8) < 0)
        _exit(1);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int wait_for_semaphore(struct timespec span) {
    sem_t never_posted;
    sem_init(&never_posted, 0, 0);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long ns = until.tv_nsec + span.tv_nsec;
    until = (struct timespec){until.tv_sec + span.tv_sec + ns / 1000000000, ns % 1000000000};
    return sem_timedwait(&never_posted, &until) < 0 && errno != ETIMEDOUT ? -1 : 0;
}

static long wait_in(const char *call, int ms) {
    struct timespec span = {ms / 1000, ms % 1000 * 1000000L};
    sigset_t none;
    sigemptyset(&none);
    char byte;
    if (strcmp(call, "nanosleep") == 0)
        return nanosleep(&span, NULL);
    if (strcmp(call, "poll") == 0)
        return poll(NULL, 0, ms);
    if (strcmp(call, "ppoll") == 0)
        return ppoll(NULL, 0, &span, NULL);
    if (strcmp(call, "select") == 0)
        return select(0, NULL, NULL, NULL, &(struct timeval){span.tv_sec, span.tv_nsec / 1000});
    if (strcmp(call, "epoll_wait") == 0)
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, ms);
    if (strcmp(call, "sem_timedwait") == 0)
        return wait_for_semaphore(span);
    if (strcmp(call, "sigsuspend") == 0)
        return sigsuspend(&none);
    if (strcmp(call, "read") == 0)
        return read(STDIN_FILENO, &byte, 1);
    abort();
}

int main(int argc, char **argv) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = announce_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = announce_signal, .sa_flags = SA_RESTART}, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    long began_ms = now_ms();
    long result = wait_in(argv[1], argc > 2 ? atoi(argv[2]) : 3600000);
    dprintf(STDOUT_FILENO, "result %ld\n", result < 0 ? -errno : result);
    dprintf(STDOUT_FILENO, "waited_ms %ld\n", now_ms() - began_ms);
    while (getchar() != EOF)
        continue;
    return 0;
}
