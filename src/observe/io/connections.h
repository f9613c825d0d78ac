#pragma once

/* The TCP connections of one network namespace, and what each has done since its last sample. */

#include "base/intern.h"
#include "observe/io/bpf/records.h"

struct tcp_counts {
    int64_t sent_bytes, received_bytes, segments, retransmits;
};

struct tcp_sample {
    int64_t time_ns;
    uint32_t connection;
    struct endpoints ends;
    struct tcp_counts added;
    uint32_t rtt_us, unacked_bytes, unread_bytes;
    const char *state;
};

struct connection {
    struct tcp_reading latest;
    struct tcp_counts sampled; /* as of its last sample, or of the start of the capture */
    struct tcp_watch *owner;   /* the one process that it is counted for, or NULL */
    struct tcp_watch *holder;  /* the best owner that this round has found */
    uint32_t id;               /* 0 until its first sample */
    uint32_t rounds_seen, rounds_missed;
    bool has_changed, is_followed;
    bool is_final; /* nothing more of it counts */
};

/* Zero is the empty table. */
struct connections {
    LIST(struct connection) list;
    struct intern_table inodes; /* in the order of the list */
    struct intern_table ends;
    LIST(size_t) place_of_ends;
};

struct tcp_counts tcp_counts_of(const struct tcp_reading *reading);

/* Addresses hold until the next connection is added. */
struct connection *connections_find(const struct connections *table, uint64_t inode);
/* Finds or adds the reading's connection. NULL for an unknown one that no process holds any more. */
struct connection *connections_get(struct connections *table, const struct tcp_reading *reading);
/* Forgets those that have been missing for a while. */
void connections_prune(struct connections *table);
void connections_free(struct connections *table);

void connection_update(struct connection *connection, const struct tcp_reading *reading);
struct tcp_sample connection_take_sample(struct connection *connection);
