#pragma once

/* The kernel's structs, with only the members that are read. The loader finds each by its name in the running
 * kernel's BTF, so their order here means nothing. */

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
    unsigned long di, si, dx, r10, r8, r9, orig_ax, sp;
};

struct thread_info {
    __u32 status;
};

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

struct task_struct {
    struct thread_info thread_info;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct files_struct *files;
    struct fs_struct *fs;
};

struct in6_addr {
    __u8 bytes[16];
};

typedef struct {
    __s64 counter;
} atomic64_t;

struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
    atomic64_t skc_cookie;
    unsigned long skc_flags;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_protocol, sk_type;
};

struct socket {
    struct sock *sk;
};

struct inet_sock {
    __be16 inet_sport;
};

struct tcp_sock {
    __u64 bytes_sent, bytes_retrans, bytes_acked, bytes_received;
    __u32 snd_nxt, snd_una, data_segs_out, total_retrans, srtt_us;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000
#define MAP_ANONYMOUS 0x20
#define MAX_PID_NS_LEVEL 32
#define TS_COMPAT 2 /* in thread_info.status, during a 32-bit system call */
#define SOCK_DONE 1 /* the bit of skc_flags that a FIN from the peer sets */
