/* Preloaded into gputap. It numbers the steps that change a job, logs each, and sends a signal just before
 * one of them:
 *   TRIPWIRE_STEP      which, from 1
 *   TRIPWIRE_SIGNAL    what to send
 *   TRIPWIRE_PID       to whom; without it, gputap itself
 *   TRIPWIRE_DELAY_US  for gputap itself: that much later, while it carries on */

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Lets another process act on the signal before the step is taken. */
#define HEAD_START_US 10000

static long setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static void trip(void) {
    int signal = setting("TRIPWIRE_SIGNAL");
    pid_t pid = setting("TRIPWIRE_PID");
    long delay_us = setting("TRIPWIRE_DELAY_US");
    dprintf(STDERR_FILENO, "tripwire: tripped\n");
    if (!delay_us) {
        kill(pid ? pid : getpid(), signal);
        usleep(HEAD_START_US);
        return;
    }
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec when = {.it_value = {delay_us / 1000000, delay_us % 1000000 * 1000}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 || timer_settime(timer, 0, &when, NULL) < 0)
        abort();
}

static void count_step(const char *name) {
    static atomic_long steps;
    if (++steps == setting("TRIPWIRE_STEP"))
        trip();
    dprintf(STDERR_FILENO, "tripwire: step %s\n", name);
}

long ptrace(enum __ptrace_request request, ...) {
    va_list args;
    va_start(args, request);
    long pid = va_arg(args, pid_t), address = va_arg(args, long), data = va_arg(args, long);
    va_end(args);
    count_step(request == PTRACE_SEIZE     ? "seize"
               : request == PTRACE_SETREGS ? "divert"
               : request == PTRACE_DETACH  ? "detach"
                                           : "ptrace");
    return syscall(SYS_ptrace, request, pid, address, data);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
    count_step("write");
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int ftruncate(int fd, off_t size) {
    count_step("size");
    return syscall(SYS_ftruncate, fd, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
