#include "store/query/views.h"

#define ENDS \
    TEXT_OF("names", "l", "local_id") TEXT_OF("names", "p", "peer_id") TEXT_OF("names", "s", "state_id")

const struct view io_views[] = {
    /* clang-format off */
    {"syscalls", "One system call. What it lacks is NULL, as is the result of one that had not returned.",
     NAME_AND_TIMES "tid, nullif(fd, -1) AS fd, f.text AS file, p.text AS peer, "
     "CASE WHEN unfinished = 0 THEN result END AS result, r.text AS error, " KNOWN("bytes")
     "began_before <> 0 AS began_before, unfinished <> 0 AS unfinished FROM syscall_events e" NAME
     TEXT_OF("names", "f", "file_id") TEXT_OF("names", "p", "peer_id") TEXT_OF("names", "r", "error_id")},
    {"connection_activity", "One TCP connection at one instant, with what it did since its row before.",
     "SELECT e.process, time_ns, connection, l.text AS local, p.text AS peer, s.text AS state, sent_bytes, "
     "received_bytes, sent_segments, retransmits, " KNOWN("rtt_ns") "unacked_bytes, unread_bytes"
     " FROM connection_samples e" ENDS},
    {"connections", "One TCP connection, with what it did during the capture. rtt_ns is NULL if none was measured.",
     "SELECT process, connection, local, peer, arg_max(state, time_ns) AS state, "
     "sum(sent_bytes)::BIGINT AS sent_bytes, sum(received_bytes)::BIGINT AS received_bytes, "
     "sum(sent_segments)::BIGINT AS sent_segments, sum(retransmits)::BIGINT AS retransmits, "
     "floor(avg(rtt_ns))::BIGINT AS rtt_ns, max(rtt_ns) AS max_rtt_ns, "
     "arg_max(unacked_bytes, time_ns) AS unacked_bytes, arg_max(unread_bytes, time_ns) AS unread_bytes"
     " FROM connection_activity GROUP BY process, connection, local, peer"},
    /* clang-format on */
    {0},
};
