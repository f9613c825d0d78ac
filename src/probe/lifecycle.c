#include "probe/lifecycle.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <unistd.h>

#define EXIT_PATIENCE_MS 2000

/* The C++ ABI's atexit, which unlike C's can be taken back. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *owner); // NOLINT(*-reserved-identifier)
void __cxa_finalize(void *owner);                                       // NOLINT(*-reserved-identifier)

static _Atomic pid_t guarded_pid; /* a forked child inherits the handler, and must not wait */
static _Atomic bool job_is_exiting;

static void wait_for_probe(void *unused) {
    (void)unused;
    if (guarded_pid != getpid() || atomic_exchange(&job_is_exiting, true))
        return;
    for (int i = 0; i < EXIT_PATIENCE_MS && guarded_pid; i++)
        clock_sleep_ns(MILLISECOND_NS);
}

void lifecycle_guard_exit(void) {
    guarded_pid = getpid();
    __cxa_atexit(wait_for_probe, NULL, (void *)&guarded_pid);
}

bool lifecycle_job_is_exiting(void) {
    return job_is_exiting;
}

void lifecycle_release(void) {
    guarded_pid = 0;
    if (!job_is_exiting)
        __cxa_finalize((void *)&guarded_pid);
}
