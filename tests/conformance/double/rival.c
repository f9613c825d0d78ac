/* A profiler of the job's own, which uses roctracer as torch.profiler does. */

#include "rocm.h"

int roctracer_enable_op_callback(uint32_t domain, uint32_t id, amd_call_callback *function, void *user);
int roctracer_disable_op_callback(uint32_t domain, uint32_t id);
void roctracer_start(void);
void roctracer_stop(void);

static _Atomic int launches;

static void count(uint32_t domain, uint32_t id, const struct amd_call_data *data, void *user) {
    (void)domain, (void)id, (void)user;
    launches += data->phase == AMD_PHASE_ENTER;
}

void rival_start(void) {
    roctracer_enable_op_callback(AMD_DOMAIN_CALLS, ID_hipModuleLaunchKernel, count, NULL);
    roctracer_start();
}

/* Returns how many launches it saw. */
int rival_leave(void) {
    roctracer_stop();
    roctracer_disable_op_callback(AMD_DOMAIN_CALLS, ID_hipModuleLaunchKernel);
    return launches;
}
