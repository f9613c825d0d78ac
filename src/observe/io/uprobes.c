#include "observe/io/uprobes.h"

#include "base/cleanup.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define UPROBE_MULTI_RETURN 1
/* From 6.11 a probed function returns through a system call, and only from this release does seccomp skip it.
 * Distributions copy features into older releases, so none of those is trusted. */
#define FIRST_RELEASE_WITH_SAFE_RETURNS "6.14"

/* The member link_create of union bpf_attr, from include/uapi/linux/bpf.h of Linux 6.6. */
struct link_request {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    const char *path;
    const uint64_t *offsets, *counter_offsets, *cookies;
    uint32_t count, flags;
    int32_t pid;
    uint32_t unused;
};

static int create_link(int program_fd, const char *path, pid_t pid, const struct uprobe_list *probes,
                       uint32_t flags) {
    struct link_request request = {.program_fd = program_fd,
                                   .attach_type = UPROBE_MULTI,
                                   .path = path,
                                   .offsets = probes->offsets,
                                   .cookies = probes->cookies,
                                   .count = probes->count,
                                   .flags = flags,
                                   .pid = pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

/* A folder is refused as EBADF where there are such links. The fix that made them cover every thread, in 6.10
 * and the stable releases, also began to refuse a negative pid. */
bool uprobes_are_supported(int program_fd) {
    const struct uprobe_list one = {.count = 1};
    return create_link(program_fd, "/", getpid(), &one, 0) < 0 && errno == EBADF &&
           create_link(program_fd, "/", -1, &one, 0) < 0 && errno == EINVAL;
}

bool uprobes_returns_are_unsafe(const struct process *process) {
    struct process_status status;
    struct utsname system;
    if (!process_read_status(process, 0, &status) || uname(&system) < 0 || status.has_shadow_stack)
        return true;
    return status.seccomp_mode && strverscmp(system.release, FIRST_RELEASE_WITH_SAFE_RETURNS) < 0;
}

/* Through map_files, which leads to the file that is mapped even if it has been replaced. */
int uprobes_attach(int program_fd, const struct process *process, const struct mapping *code,
                   const struct uprobe_list *probes, bool on_return) {
    AUTO_FREE char *path = must_format("/proc/self/fd/%d/map_files/%" PRIx64 "-%" PRIx64, process->dir_fd,
                                       code->start, code->end);
    return create_link(program_fd, path, process->pid, probes, on_return ? UPROBE_MULTI_RETURN : 0);
}
