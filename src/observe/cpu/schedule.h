#pragma once

/* What /proc tells of a thread and the scheduler. None of it needs more than the right to trace. */

#include "observe/cpu/frame_rules.h"
#include "proc/process.h"

struct schedule {
    int64_t on_cpu_ns; /* of a running thread, as of the kernel's last tick */
    int64_t queued_ns; /* as of when it last got a CPU */
    int64_t switches;  /* how often it got one */
};

/* `fd` starts as -1, and keeps the file open if a descriptor can be spared. False if the thread is gone. */
bool schedule_read(const struct process *process, pid_t tid, int *fd, struct schedule *schedule);
/* The stack and instruction pointers of a blocked thread, and its system call, or -1 if it is in none. False
 * if it runs, or could. */
bool schedule_read_blocked(const struct process *process, pid_t tid, struct registers *registers, int *call);
