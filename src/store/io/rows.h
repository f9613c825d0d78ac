#pragma once

/* The rows of the sources `syscalls` and `net`. */

#include <stdint.h>

/* How the reason of `net` begins where it had no eBPF. */
#define NET_SAMPLED_ONLY "sampled only"

/* One system call. Where the recording holds only a part of it, the times are those of that part. */
struct syscall_row {
    int64_t start_ns, end_ns;
    int64_t result; /* as the kernel returned it, so minus the errno on failure; 0 if unfinished */
    int64_t bytes;  /* read, written, sent or received */
    uint32_t name, tid;
    uint32_t file, peer; /* names; at most one of them is set */
    uint32_t error;      /* a name, such as ENOENT */
    int32_t fd;          /* -1 if it has none */
    uint32_t began_before, unfinished;
};

#define SYSCALL_COLUMNS                                                                           \
    COLUMN(start_ns), COLUMN(end_ns), NAMED("name_id", name), COLUMN(tid), COLUMN(fd),            \
        NAMED("file_id", file), NAMED("peer_id", peer), COLUMN(result), NAMED("error_id", error), \
        COLUMN(bytes), COLUMN(began_before), COLUMN(unfinished)

/* One TCP connection at one instant. Bytes, segments and retransmits are those since its sample before. */
struct connection_sample_row {
    int64_t time_ns;
    int64_t sent_bytes, received_bytes;
    int64_t sent_segments, retransmits;
    int64_t rtt_ns;                      /* smoothed; 0 if unknown */
    int64_t unacked_bytes, unread_bytes; /* in its queues */
    uint32_t connection;                 /* tells it from others between the same addresses */
    uint32_t local, peer, state;         /* names */
};

#define CONNECTION_SAMPLE_COLUMNS                                                                    \
    COLUMN(time_ns), COLUMN(connection), NAMED("local_id", local), NAMED("peer_id", peer),           \
        NAMED("state_id", state), COLUMN(sent_bytes), COLUMN(received_bytes), COLUMN(sent_segments), \
        COLUMN(retransmits), COLUMN(rtt_ns), COLUMN(unacked_bytes), COLUMN(unread_bytes)

/* One system call on one file or peer. Those that took the least time share a row for each call. */
struct syscall_summary_row {
    int64_t count, failed, bytes, total_ns, max_ns;
    int64_t merged;                    /* how many files and peers share this row; else 0 */
    int64_t unfinished, unfinished_ns; /* the calls that had not returned at the end, and the longest */
    uint32_t name, file, peer;         /* names */
    uint32_t error;                    /* a name: that of the last failure */
    uint32_t unfinished_tid, unfinished_began_before; /* of that longest one */
};

#define SYSCALL_SUMMARY_COLUMNS                                                                            \
    NAMED("name_id", name), NAMED("file_id", file), NAMED("peer_id", peer), COLUMN(merged), COLUMN(count), \
        COLUMN(failed), NAMED("error_id", error), COLUMN(bytes), COLUMN(total_ns), COLUMN(max_ns),         \
        COLUMN(unfinished), COLUMN(unfinished_ns), COLUMN(unfinished_tid), COLUMN(unfinished_began_before)

/* One TCP connection. The quietest share one row, which has no addresses. */
struct connection_summary_row {
    int64_t merged; /* how many connections share this row; else 0 */
    int64_t sent_bytes, received_bytes, sent_segments, retransmits;
    int64_t rtt_ns, max_rtt_ns;          /* the mean and the most over its samples; 0 if unknown */
    int64_t unacked_bytes, unread_bytes; /* at its last sample, as is `state` */
    uint32_t connection;
    uint32_t local, peer, state; /* names */
};

#define CONNECTION_SUMMARY_COLUMNS                                                                  \
    COLUMN(connection), NAMED("local_id", local), NAMED("peer_id", peer), NAMED("state_id", state), \
        COLUMN(merged), COLUMN(sent_bytes), COLUMN(received_bytes), COLUMN(sent_segments),          \
        COLUMN(retransmits), COLUMN(rtt_ns), COLUMN(max_rtt_ns), COLUMN(unacked_bytes), COLUMN(unread_bytes)
