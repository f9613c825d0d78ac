#pragma once

/* What each of the programs has: the filter to the targets, and a ring of RING_BYTES to the recorder. */

#include "observe/io/bpf/kernel.h"
#include "observe/io/bpf/records.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define MAX_TARGETS 2048

#define MAP(name, kind, key_type, value_type, count) \
    struct {                                         \
        __uint(type, BPF_MAP_TYPE_##kind);           \
        __uint(max_entries, count);                  \
        __type(key, key_type);                       \
        __type(value, value_type);                   \
    } name SEC(".maps")

/* The kernel lets only a program that says so read its memory. */
char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct program_settings settings SEC(".rodata.settings") = {0};

MAP(targets, HASH, __u32, struct traced_process, MAX_TARGETS);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

static __always_inline struct task_struct *current_task(void) {
    return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __s64 now_ns(void) {
    return bpf_ktime_get_ns() + settings.clock_offset_ns;
}

/* The id of this thread or its process in the recorder's pid namespace, or 0. bpf_get_ns_current_pid_tgid
 * would miss a job in a namespace below that one. Not static, so that the verifier checks it only once. */
__noinline int id_in_namespace(int of_process) {
    struct task_struct *task = current_task();
    struct pid *pid =
        of_process ? BPF_CORE_READ(task, group_leader, thread_pid) : BPF_CORE_READ(task, thread_pid);
    unsigned depth = BPF_CORE_READ(pid, level);
    for (unsigned level = 1; level <= MAX_PID_NS_LEVEL && level <= depth; level++) {
        struct upid *id = (void *)pid->numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline __u32 current_tid(void) {
    return settings.pid_namespace ? id_in_namespace(false) : (__u32)bpf_get_current_pid_tgid();
}

/* NULL for any other process. */
static __always_inline struct traced_process *current_target(void) {
    __u32 pid = settings.pid_namespace ? id_in_namespace(true) : bpf_get_current_pid_tgid() >> 32;
    return bpf_map_lookup_elem(&targets, &pid);
}

static __always_inline void count_drop(struct traced_process *target) {
    __sync_fetch_and_add(&target->dropped, 1);
}

/* The recorder polls, since waking it would cost the job an interrupt. */
static __always_inline bool send(void *record, __u64 size) {
    return bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline struct file *file_of(int fd) {
    struct task_struct *task = current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if ((unsigned)fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* NULL unless it is a socket. */
static __always_inline struct sock *sock_of(struct file *file) {
    if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
        return NULL;
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, sk);
}

static __always_inline void read_endpoints(struct sock *sock, struct endpoints *ends) {
    struct sock_common *common = &sock->__sk_common;
    struct inet_sock *inet = (struct inet_sock *)sock;
    *ends = (struct endpoints){.family = BPF_CORE_READ(common, skc_family),
                               .protocol = BPF_CORE_READ(sock, sk_protocol)};
    if (ends->family == AF_INET) {
        bpf_core_read(ends->local, 4, &common->skc_rcv_saddr);
        bpf_core_read(ends->peer, 4, &common->skc_daddr);
    } else if (ends->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(ends->local, 16, &common->skc_v6_rcv_saddr);
        bpf_core_read(ends->peer, 16, &common->skc_v6_daddr);
    } else {
        return;
    }
    ends->local_port = bpf_ntohs(BPF_CORE_READ(inet, inet_sport));
    ends->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
}
