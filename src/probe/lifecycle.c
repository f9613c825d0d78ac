#include "probe/lifecycle.h"

#include "base/clock.h"
#include "probe/libraries.h"

#include <stdatomic.h>
#include <unistd.h>

#define EXIT_PATIENCE_MS 2000

static _Atomic pid_t guarded_pid; /* a forked child inherits the handler, and must not wait */
static _Atomic bool job_is_exiting;

static void wait_for_probe(void) {
    if (guarded_pid != getpid() || atomic_exchange(&job_is_exiting, true))
        return;
    for (int i = 0; i < EXIT_PATIENCE_MS && guarded_pid; i++)
        clock_sleep_ns(MILLISECOND_NS);
}

void lifecycle_guard_exit(void) {
    guarded_pid = getpid();
    libraries_add_exit_handler(wait_for_probe);
}

bool lifecycle_job_is_exiting(void) {
    return job_is_exiting;
}

/* The handlers stay, and do nothing. Taking one back waits for any fork under way while holding the lock of
 * the handlers' list, so that child would hang in exit(). */
void lifecycle_release(void) {
    guarded_pid = 0;
}
