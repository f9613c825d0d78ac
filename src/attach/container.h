#pragma once

#include "proc/process.h"

/* Each field is empty where it does not apply. */
struct container {
    char id[65];
    char pod_uid[37];
    char pod[320]; /* NAMESPACE/NAME, where the kubelet's log folders tell; else the uid */
};

void container_of_process(const struct process *process, struct container *container);
/* From the text of /proc/PID/cgroup, which the job cannot forge. Leaves `pod` empty. */
void container_parse_cgroups(const char *text, struct container *container);
