#pragma once

#include "observe/metrics/meters.h"
#include "record/checkup.h"

#define PROCESS_GPU_MEMORY "process.gpu_memory_bytes"
/* In place of the pids, where those are of another namespace. Only a target in standby keeps it. */
#define ALL_USERS_MEMORY "gpu.memory_used_bytes"

/* For the node. Each sample is the memory that a process holds on a card, or negative if that is not known:
 * its name is the pid, and its series the card's UUID. */
extern const struct meter_kind card_users_meter;

/* The key of a process's cgroup_meter. The caller frees. */
char *metrics_cgroup_key(const struct process *process);
void metrics_check(const struct process *process, check_list *checks);
