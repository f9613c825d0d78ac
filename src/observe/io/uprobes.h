#pragma once

/* Probes on many functions of one library, in one process alone. They are set and removed together: removing
 * them one at a time, as kernels before 6.6 must, would wait for RCU each time and take seconds. */

#include "proc/maps.h"

#define UPROBE_MULTI 48 /* BPF_TRACE_UPROBE_MULTI, which is newer than libbpf 1.1 */
#define MAX_UPROBES 64

struct uprobe_list {
    uint64_t offsets[MAX_UPROBES], cookies[MAX_UPROBES]; /* offsets are within the file */
    uint32_t count;
};

/* Whether this kernel has them, and applies them to all the threads of a process. */
bool uprobes_are_supported(int program_fd);
/* Whether a probe on a return could kill this process. */
bool uprobes_returns_are_unsafe(const struct process *process);
/* Returns a descriptor whose closing removes them, or -1 with errno set. */
int uprobes_attach(int program_fd, const struct process *process, const struct mapping *code,
                   const struct uprobe_list *probes, bool on_return);
