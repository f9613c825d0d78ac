#pragma once

/* The kernel's view of one thread: its name, and whether it runs or what it waits for. */

#include "base/thread_wait.h"
#include "proc/process.h"

struct python_task {
    pid_t tid;
    char name[32];
    bool on_cpu;
    enum thread_wait wait;
    int64_t queued_ns; /* its waits for a CPU that ended since the poll before */
    int64_t all_queued_ns;
    int stat_fd, schedstat_fd;
    char schedule[64]; /* the text of schedstat, which changes whenever the thread gets a CPU */
    int64_t state_read_ns;
};

enum python_task_news {
    PYTHON_TASK_GONE,
    PYTHON_TASK_STILL, /* blocked since the poll before, so its stack is the same */
    PYTHON_TASK_MOVED,
};

void python_task_init(struct python_task *task, pid_t tid);
/* Keeps its files open if they get descriptors below fd_limit. `gil` is the address of its interpreter's. */
enum python_task_news python_task_poll(struct python_task *task, const struct process *process, int fd_limit,
                                       uint64_t gil, int64_t now_ns);
void python_task_close(struct python_task *task);
/* An fd_limit that leaves half of gputap's descriptors free, however many samplers there are. */
int python_task_fd_limit(void);
