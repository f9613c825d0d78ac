#pragma once

/* What the eBPF programs and the recorder share. Ids and times are as the recorder sees them. */

#include <linux/types.h>
#include <stdbool.h>

#define MAX_TRACED_THREADS 65536
#define MAX_PATH_BYTES 4096
#define MAX_NAME_PART_BYTES 256
/* When a buffer runs low, calls shorter than this are dropped first. */
#define BRIEF_CALL_NS 100000

struct program_settings {
    __s64 clock_offset_ns; /* of the recorder's time namespace */
    __u64 pid_namespace;   /* the inode of the recorder's; 0 for the host's */
};

/* The map `targets` has one for each pid that is traced. */
struct traced_process {
    __u64 dropped;
    __u32 ticket; /* unlike a pid, never used twice */
    __u32 unused;
};

enum record_kind { RECORD_CALL, RECORD_SUBJECT, RECORD_TCP_OPENED, RECORD_TCP_CLOSED, RECORD_VERB };

struct record_head {
    __u32 ticket, kind;
};

/* The two ends of an IPv4 or IPv6 socket. Ports are in the host's order. */
struct endpoints {
    __u8 local[16], peer[16];
    __u16 local_port, peer_port;
    __u16 family, protocol;
};

enum subject_kind {
    SUBJECT_PATH,     /* the text is its parts, from the last to the first, each ended by a NUL */
    SUBJECT_PATH_END, /* the same, but its first parts are missing */
    SUBJECT_PATHLESS, /* an eventfd, say; the text is the kernel's name for it */
    SUBJECT_PIPE,
    SUBJECT_SOCKET, /* for a Unix socket the text is its address, if it has one */
};

/* What a descriptor refers to. It comes once, before the first call that has its id. */
struct subject_record {
    struct record_head head;
    __u64 id, inode;
    struct endpoints ends;
    __s32 fd;
    __u32 kind, text_size, unused;
};

/* The number of a call through the 32-bit interface has this bit. */
#define CALL_OF_32_BITS 0x10000

/* A path or a socket address that the call was given may follow it. */
struct call_record {
    struct record_head head;
    __s64 start_ns; /* 0 if it began before the recording */
    __s64 end_ns;   /* 0 while it lasts */
    __s64 result;
    __u64 subject; /* subject_record.id, or 0 */
    __u32 tid, number;
    __s32 fd;
    __u32 argument_size;
};

/* The map `threads` has one for each tid that was seen. */
struct traced_thread {
    struct call_record call; /* its latest */
    __u32 subject_count;
    __u32 is_probe;
};

/* A TCP socket's own counts, since it was opened. */
struct tcp_reading {
    struct record_head head;
    __s64 time_ns;
    __u64 inode, cookie;
    struct endpoints ends;
    __u64 transmitted_bytes, retransmitted_bytes, acked_bytes, received_bytes;
    __u32 in_flight_bytes; /* at most */
    __u32 segments, retransmits, rtt_us;
    __u32 unacked_bytes, unread_bytes;
    __u32 state, has_fin;
};

/* The map `sockets` has one for each that is followed, by its address in the kernel or by its cookie. */
struct traced_socket {
    __u64 inode;
    __u32 ticket;
    __u16 local_port, peer_port;
};

/* A probe's cookie is its function's number, with this bit if its return is not probed. */
#define VERB_HAS_NO_END 0x100
/* The first numbers. */
enum { POST_SEND, POST_RECV, POST_SRQ_RECV, POSTING_VERBS };

struct verb_record {
    struct record_head head;
    __s64 start_ns, end_ns; /* end_ns is 0 if its return is not probed */
    __u64 third_argument;
    __u32 tid, function;
};
