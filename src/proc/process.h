#pragma once

/* A live process, seen from outside through /proc. Nothing here pauses it. */

#include "base/error.h"
#include "base/secrets.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The descriptors pin the process: a later one under the same pid is never read by mistake. */
struct process {
    pid_t pid;
    int dir_fd;    /* /proc/PID */
    int memory_fd; /* -1 until process_open_memory */
};

/* The fields of /proc/PID/status, or of one thread's. */
struct process_status {
    char name[32];
    char state;      /* R, S, D, T, t, Z, ... */
    pid_t group_pid; /* the process that a thread belongs to */
    pid_t parent_pid;
    pid_t tracer_pid;
    pid_t inner_pid; /* its id in its own pid namespace */
    uid_t uid;
    int thread_count;
    int64_t sleep_count; /* voluntary context switches */
    int seccomp_mode;
    int seccomp_filters; /* -1 where the kernel does not say */
    bool has_shadow_stack;
    uint64_t caught_signals; /* bit N-1 is signal N */
    uint64_t capabilities;   /* effective */
};

/* Fails unless a pid means the same process in /proc as in a system call. */
int process_check_namespace(struct error *err);
int process_open(struct process *process, pid_t pid, struct error *err);
/* Needs the right to trace the process. The error names what denies it. */
int process_open_memory(struct process *process, struct error *err);
void process_close(struct process *process);

/* All or nothing. Every read fails once the process has exited or run exec. */
bool process_read(const struct process *process, uint64_t address, void *buffer, size_t size);
bool process_write(const struct process *process, uint64_t address, const void *bytes, size_t size);
/* Whether the program whose memory was opened is gone, by exit or by exec. */
bool process_program_ended(const struct process *process);

/* Whether it runs the same executable as we do. */
bool process_is_gputap(const struct process *process);

/* tid 0 stands for the process. False if it is gone. */
bool process_read_status(const struct process *process, pid_t tid, struct process_status *status);
/* The arguments joined by spaces, with secrets hidden. Those of its arguments, its environment and its
 * launchers' arguments are added to `secrets`. The caller frees. */
char *process_command(const struct process *process, struct secrets *secrets);
/* False for a kernel thread or a zombie. */
bool process_has_command(const struct process *process);
/* A variable of the environment that the process started with, or NULL. The caller frees. */
char *process_variable(const struct process *process, const char *name);
/* The error for an access that the kernel denied: which rule denies it, and the remedy. */
int process_explain_denial(const struct process *process, struct error *err);
/* Fails if gputap may not attach to every process, and says which it may and the remedy. */
int process_check_right_to_trace(struct error *err);
