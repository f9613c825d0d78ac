#include "probe/gpu/nvidia/rivals.h"

#include "base/clock.h"
#include "probe/hook.h"
#include "probe/libraries.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_MS 5000

static _Atomic pid_t occupied_pid; /* a forked child has no probe thread to wait for */
static _Atomic bool wanted;

static uint64_t wait_for_cupti(const struct hook_call *call) {
    wanted = true;
    for (int i = 0; i < PATIENCE_MS && occupied_pid == getpid(); i++)
        clock_sleep_ns(MILLISECOND_NS);
    rivals_release(); /* one wait is enough, should the probe be unable to leave */
    return hook_forward(call);
}

/* The calls that claim CUPTI or change its settings. Those that only ask are no conflict. */
static void hook_if_claiming(const char *name, void **slot) {
    static const char *const claims[] = {"cuptiSubscribe",        "cuptiFinalize",
                                         "cuptiActivityRegister", "cuptiActivityEnable",
                                         "cuptiActivityDisable",  "cuptiActivitySet"};
    for (size_t i = 0; i < sizeof claims / sizeof *claims; i++)
        if (*slot && strncmp(name, claims[i], strlen(claims[i])) == 0)
            hook_install(slot, wait_for_cupti);
}

void rivals_watch(void) {
    wanted = false;
    occupied_pid = getpid();
    libraries_each_import("cupti", hook_if_claiming);
}

bool rivals_are_waiting(void) {
    return wanted && occupied_pid;
}

void rivals_release(void) {
    occupied_pid = 0;
}
