#pragma once

/* A seccomp filter can kill a job for a system call that the probe makes in its name. */

#include "proc/process.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* Fails unless the filters of a thread that we hold stopped are known to let the probe live. */
int seccomp_check_thread(const struct process *process, pid_t tid, const struct process_status *status,
                         struct error *err);
/* What a classic BPF filter answers for one call. A malformed one answers kill. */
uint32_t seccomp_run_filter(const struct sock_filter *program, size_t length,
                            const struct seccomp_data *call);
