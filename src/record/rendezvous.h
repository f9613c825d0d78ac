#pragma once

/* A capture that is one node's share of a fleet's. It records from the attach on, says when it is armed, is
 * told the common start, which by then has passed, and afterwards cuts its rows to what all nodes hold. This
 * lies in memory that the recorder shares with the agent. Times are on this node's CLOCK_MONOTONIC. */

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct rendezvous {
    /* From the agent. */
    char host[256];
    int64_t to_server_ns; /* added to a time, it gives Unix time on the server */
    _Atomic int64_t clock_uncertainty_ns;
    _Atomic int64_t start_ns; /* 0 until it is chosen */

    /* From the recorder. */
    _Atomic int64_t armed_ns;      /* since when it could keep what is asked for; 0 until then */
    _Atomic int64_t first_step_ns; /* the first step that each process has whole, if any; set before */
};
