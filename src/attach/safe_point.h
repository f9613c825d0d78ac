#pragma once

/* Which thread to borrow, and when. It will call pthread_create, so it must hold no lock of libc, the
 * loader or an allocator; and stopping it must not cut short the system call that it is in. */

#include "attach/landing.h"

#include <sys/user.h>

/* Best first. */
enum thread_fitness {
    THREAD_RESTING,      /* in a wait that resumes exactly as it was */
    THREAD_RUNNING,      /* must be stopped to be judged */
    THREAD_FRAGILE_WAIT, /* in a wait that fails with EINTR if the recorder dies during the stop */
    THREAD_TIMEOUT_WAIT, /* the same, and its timeout starts over: fit only if it has just begun */
    THREAD_UNFIT,
};

/* Judged from /proc, without touching the thread. */
enum thread_fitness safe_point_rate_thread(const struct process *process, const struct landing *landing,
                                           pid_t tid);
/* Judged from a stopped thread's registers and stack. */
bool safe_point_reached(const struct process *process, const struct landing *landing,
                        const struct user_regs_struct *regs);
/* Whether the stop made a wait fail with EINTR that may simply be issued again. */
bool safe_point_broke_wait(const struct user_regs_struct *regs);
/* Whether the thread is leaving a write that has bytes to go, which the stop may be the cause of. */
bool safe_point_cut_write_short(const struct user_regs_struct *regs);

/* The kernel's private results for a system call that it means to restart (include/linux/errno.h). */
enum {
    RESTART_SYS = -512,
    RESTART_NO_INTERRUPT = -513,
    RESTART_NO_HANDLER = -514,
    RESTART_BLOCK = -516,
};
