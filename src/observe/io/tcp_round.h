#pragma once

/* For tcp_watch.c: one look at the connections of a network namespace. */

#include "observe/io/tcp_diag.h"
#include "observe/io/tcp_watch.h"
#include "observe/io/tracer.h"

#include <stdatomic.h>

enum watch_stage { WATCH_STARTING, WATCH_RUNNING, WATCH_IN_LAST_ROUND, WATCH_ENDED };

struct tcp_watch {
    const struct process *process;
    pid_t parent_pid;
    struct subscription *subscription; /* NULL without eBPF */
    enum watch_stage stage;
    atomic_bool wants_to_stop;
    bool is_searched; /* in this round, for the sockets that it holds: always as it starts and stops */
    tcp_sample_list samples;
    int64_t dropped;
};

struct network {
    uint64_t namespace;
    int diag_fd;
    bool has_baseline;
    LIST(struct tcp_watch *) watches;
    struct connections connections;
};

/* Takes in the connections that eBPF has seen open and close. */
void tcp_take_events(struct network *network);
/* Samples every connection, and moves the watches on to their next stage. False if the kernel gave no answer.
 */
bool tcp_run_round(struct network *network, bool searches_all);
