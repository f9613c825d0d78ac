#pragma once

/* Tells the recorder what a descriptor refers to, as the call uses it. /proc would answer too late for one
 * that is closed and reused. */

#include "observe/io/bpf/common.h"

/* Folders and mount points together. */
#define MAX_PATH_STEPS 40
#define REMEMBERED_DESCRIPTORS 16384

/* One program may preempt the other, so each has its own scratch. */
enum hook { AT_ENTRY, AT_EXIT, HOOK_COUNT };

struct subject_scratch {
    struct subject_record record;
    char text[MAX_PATH_BYTES + MAX_NAME_PART_BYTES];
};

struct descriptor {
    __u32 ticket;
    int fd;
};

/* The first three show a descriptor that was replaced unseen, or a file that was renamed. */
struct described_file {
    __u64 file, dentry, name_hash;
    __u64 subject;
};

MAP(subject_scratch, PERCPU_ARRAY, __u32, struct subject_scratch, HOOK_COUNT);
MAP(descriptors, LRU_HASH, struct descriptor, struct described_file, REMEMBERED_DESCRIPTORS);

static __always_inline bool add_part(struct subject_scratch *scratch, struct dentry *dentry) {
    /* Volatile, so that the verifier need not follow each size that the text could have. */
    __u64 size = *(volatile __u32 *)&scratch->record.text_size;
    if (size >= MAX_PATH_BYTES)
        return false;
    long added = bpf_probe_read_kernel_str(scratch->text + size, MAX_NAME_PART_BYTES,
                                           BPF_CORE_READ(dentry, d_name.name));
    *(volatile __u32 *)&scratch->record.text_size += added > 0 ? added : 0;
    return added > 0;
}

/* Climbs to the job's own root, as /proc/self/fd does. */
static __always_inline enum subject_kind add_path(struct subject_scratch *scratch, struct file *file) {
    struct task_struct *task = current_task();
    struct dentry *root = BPF_CORE_READ(task, fs, root.dentry), *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct vfsmount *root_mount = BPF_CORE_READ(task, fs, root.mnt), *at = BPF_CORE_READ(file, f_path.mnt);
    if (dentry == BPF_CORE_READ(dentry, d_parent) && dentry != BPF_CORE_READ(at, mnt_root)) {
        add_part(scratch, dentry);
        return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFIFO ? SUBJECT_PIPE : SUBJECT_PATHLESS;
    }
    __u64 offset = bpf_core_field_offset(struct mount, mnt);
    for (int step = 0; step < MAX_PATH_STEPS; step++) {
        if (dentry == root && at == root_mount)
            return SUBJECT_PATH;
        if (dentry == BPF_CORE_READ(at, mnt_root)) {
            struct mount *mount = (void *)at - offset, *parent = BPF_CORE_READ(mount, mnt_parent);
            if (parent == mount)
                return SUBJECT_PATH;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            at = (void *)parent + offset;
            continue;
        }
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry || !add_part(scratch, dentry))
            break;
        dentry = parent;
    }
    return SUBJECT_PATH_END;
}

/* The peer's for a client, and its own for a server. */
static __always_inline void add_unix_address(struct subject_scratch *scratch, struct unix_sock *sock) {
    struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
    struct unix_address *address = BPF_CORE_READ(peer, addr) ?: BPF_CORE_READ(sock, addr);
    __u64 size = BPF_CORE_READ(address, len) - sizeof(short);
    void *path = (void *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(short);
    if (size < MAX_NAME_PART_BYTES && bpf_probe_read_kernel(scratch->text, size, path) == 0)
        scratch->record.text_size = size;
}

/* Not static, so that the verifier checks it only once. */
__noinline int send_subject(__u32 hook, __u32 ticket, int fd, __u64 file_address, __u64 id) {
    struct subject_scratch *scratch = bpf_map_lookup_elem(&subject_scratch, &hook);
    if (!scratch)
        return false;
    struct file *file = (struct file *)file_address;
    struct subject_record *record = &scratch->record;
    *record = (struct subject_record){
        .head = {ticket, RECORD_SUBJECT}, .id = id, .inode = BPF_CORE_READ(file, f_inode, i_ino), .fd = fd};
    struct sock *sock = sock_of(file);
    if (sock) {
        record->kind = SUBJECT_SOCKET;
        read_endpoints(sock, &record->ends);
        if (record->ends.family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
            add_unix_address(scratch, (struct unix_sock *)sock);
    } else {
        record->kind = add_path(scratch, file);
    }
    __u64 size = sizeof *record + *(volatile __u32 *)&record->text_size;
    return size <= sizeof *scratch && send(scratch, size);
}

static __always_inline void forget_descriptor(const struct call_record *call, int fd) {
    bpf_map_delete_elem(&descriptors, &(struct descriptor){call->head.ticket, fd});
}

/* Gives the thread's call this descriptor, and the id of what it refers to. */
static __always_inline void find_subject(struct traced_thread *thread, enum hook hook, int fd) {
    struct call_record *call = &thread->call;
    call->fd = fd < 0 ? -1 : fd;
    call->subject = 0;
    struct file *file = fd < 0 ? NULL : file_of(fd);
    if (!file)
        return;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct descriptor key = {call->head.ticket, fd};
    struct described_file seen = {(__u64)file, (__u64)dentry, BPF_CORE_READ(dentry, d_name.hash_len)};
    struct described_file *known = bpf_map_lookup_elem(&descriptors, &key);
    if (known && known->file == seen.file && known->dentry == seen.dentry &&
        known->name_hash == seen.name_hash) {
        call->subject = known->subject;
        return;
    }
    seen.subject = (__u64)call->tid << 32 | ++thread->subject_count;
    if (!send_subject(hook, key.ticket, fd, seen.file, seen.subject))
        return;
    bpf_map_update_elem(&descriptors, &key, &seen, BPF_ANY);
    call->subject = seen.subject;
}
