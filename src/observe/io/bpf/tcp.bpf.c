/* The targets' TCP connections as they open and close, which sampling would miss. */

#define RING_BYTES (4 << 20)

#include "observe/io/bpf/common.h"

#include <asm/errno.h>
#include <asm/unistd_64.h>

#define MAX_SOCKETS 65536

MAP(sockets, HASH, __u64, struct traced_socket, MAX_SOCKETS);

static __always_inline void read_socket(struct sock *sock, struct tcp_reading *reading) {
    struct tcp_sock *tcp = (struct tcp_sock *)sock;
    read_endpoints(sock, &reading->ends);
    reading->time_ns = now_ns();
    reading->transmitted_bytes = BPF_CORE_READ(tcp, bytes_sent);
    reading->retransmitted_bytes = BPF_CORE_READ(tcp, bytes_retrans);
    reading->acked_bytes = BPF_CORE_READ(tcp, bytes_acked);
    reading->in_flight_bytes = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);
    reading->received_bytes = BPF_CORE_READ(tcp, bytes_received);
    reading->has_fin = BPF_CORE_READ(sock, __sk_common.skc_flags) >> SOCK_DONE & 1;
    reading->segments = BPF_CORE_READ(tcp, data_segs_out);
    reading->retransmits = BPF_CORE_READ(tcp, total_retrans);
    reading->rtt_us = BPF_CORE_READ(tcp, srtt_us) >> 3;
}

static __always_inline bool follow(__u32 ticket, struct file *file) {
    struct sock *sock = sock_of(file);
    if (!sock || BPF_CORE_READ(sock, sk_protocol) != IPPROTO_TCP ||
        BPF_CORE_READ(sock, sk_type) != SOCK_STREAM)
        return true;
    struct tcp_reading reading = {.head = {ticket, RECORD_TCP_OPENED},
                                  .inode = BPF_CORE_READ(file, f_inode, i_ino)};
    read_endpoints(sock, &reading.ends);
    if (reading.ends.family != AF_INET && reading.ends.family != AF_INET6)
        return true;
    struct traced_socket socket = {reading.inode, ticket, reading.ends.local_port, reading.ends.peer_port};
    bool is_followed = bpf_map_update_elem(&sockets, &sock, &socket, BPF_ANY) == 0;
    /* Only now, so that a close on another CPU is seen either here or there. */
    reading.state = BPF_CORE_READ(sock, __sk_common.skc_state);
    if (reading.state == BPF_TCP_CLOSE) {
        bpf_map_delete_elem(&sockets, &sock);
        reading.head.kind = RECORD_TCP_CLOSED;
        read_socket(sock, &reading);
    }
    reading.time_ns = now_ns();
    return send(&reading, sizeof reading) && is_followed;
}

/* A socket's own events run in whichever process was interrupted, so only these calls tell whose it is. */
SEC("tp_btf/sys_exit") int open_connection(__u64 *arguments) {
    const struct pt_regs *regs = (struct pt_regs *)arguments[0];
    __s64 number = regs->orig_ax, result = arguments[1];
    bool connects = number == __NR_connect && (result == 0 || result == -EINPROGRESS);
    bool accepts = (number == __NR_accept || number == __NR_accept4) && result >= 0;
    struct traced_process *target = connects || accepts ? current_target() : NULL;
    if (target && !follow(target->ticket, file_of(connects ? regs->di : result)))
        count_drop(target);
    return 0;
}

static __always_inline void finish(struct sock *sock, __u64 key) {
    struct traced_socket *socket = bpf_map_lookup_elem(&sockets, &key);
    if (!socket)
        return;
    struct tcp_reading reading = {
        .head = {socket->ticket, RECORD_TCP_CLOSED}, .inode = socket->inode, .state = BPF_TCP_CLOSE};
    read_socket(sock, &reading);
    /* Else the close of that socket was missed, and another has its address now. */
    if (reading.ends.local_port == socket->local_port && reading.ends.peer_port == socket->peer_port)
        send(&reading, sizeof reading);
    bpf_map_delete_elem(&sockets, &key);
}

SEC("tp_btf/inet_sock_set_state") int close_connection(__u64 *arguments) {
    struct sock *sock = (struct sock *)arguments[0];
    if ((int)arguments[2] != BPF_TCP_CLOSE)
        return 0;
    finish(sock, (__u64)sock);
    finish(sock, BPF_CORE_READ(sock, __sk_common.skc_cookie.counter));
    return 0;
}
