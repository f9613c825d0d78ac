#include "probe/gpu/rivals.h"

#include "base/clock.h"
#include "probe/hook.h"
#include "probe/libraries.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_MS 5000

static _Atomic pid_t occupied_pid; /* a forked child has no probe thread to wait for */
static _Atomic bool wanted;
static const char *const *watched_claims;

static uint64_t wait_for_tracer(const struct hook_call *call) {
    wanted = true;
    for (int i = 0; i < PATIENCE_MS && occupied_pid == getpid(); i++)
        clock_sleep_ns(MILLISECOND_NS);
    rivals_release(); /* one wait is enough, should the probe be unable to leave */
    return hook_forward(call);
}

static void hook_if_claiming(const char *name, void **slot) {
    for (const char *const *claim = watched_claims; *claim; claim++)
        if (*slot && strncmp(name, *claim, strlen(*claim)) == 0)
            hook_install(slot, wait_for_tracer);
}

void rivals_watch(const char *prefix, const char *const *claims) {
    watched_claims = claims;
    wanted = false;
    occupied_pid = getpid();
    libraries_each_import(prefix, hook_if_claiming);
}

bool rivals_are_waiting(void) {
    return wanted && occupied_pid;
}

void rivals_release(void) {
    occupied_pid = 0;
}
