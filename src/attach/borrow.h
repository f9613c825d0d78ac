#pragma once

#include "attach/landing.h"

/* Sends one thread of the job through the boot code, which starts the probe's thread. This is gputap's only
 * use of ptrace. The job survives the recorder's death at any instant of it: one register write commits
 * the detour, and the thread comes back by itself. pause_ns_ret is the longest that a thread was held. */
int borrow_thread(const struct process *process, const struct landing *landing, int64_t *pause_ns_ret,
                  struct error *err);
/* Fails where ptrace cannot or should not be tried: the process is stopped, or has a debugger. */
int borrow_check_process(const struct process *process, struct error *err);
