#pragma once

#include "proc/threads.h"

/* Each field is empty where it does not apply. */
struct container {
    char id[65];
    char pod_uid[37];
    char pod[320]; /* NAMESPACE/NAME, where the kubelet's log folders tell; else the uid */
};

void container_of_process(const struct process *process, struct container *container);
/* From the text of /proc/PID/cgroup, which the job cannot forge. Leaves `pod` empty. */
void container_parse_cgroups(const char *text, struct container *container);

/* These append the processes that run Python or have a GPU driver loaded. If none does they append all the
 * others, but for the runtime's own. They fail unless exactly one pod or container on this node matches. */
int container_find_pod(const char *name_or_uid, pid_list *pids, struct error *err);
int container_find_by_id(const char *id_prefix, pid_list *pids, struct error *err);
