#include "proc/files.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define STATUS_LIMIT (1 << 20)
#define STAT_START_FIELD 22
#define READING_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)

/* The last of the line's four ids is the one that file systems go by. */
static bool read_file_id(const char *status, const char *label, unsigned *id_ret) {
    char *at = strstr(status, label);
    for (int i = 0; at && i < 4; i++)
        *id_ret = (unsigned)strtoul(at + (i ? 0 : strlen(label)), &at, 10);
    return at;
}

static void read_groups(const char *status, struct process_files *files) {
    const char *at = strstr(status, "\nGroups:\t");
    at = at ? at + strlen("\nGroups:\t") : "";
    for (char *end; *at >= '0' && *at <= '9'; at = end + (*end == ' '))
        *LIST_APPEND(&files->groups) = (gid_t)strtoul(at, &end, 10);
}

static bool shares_our_users(const struct process *process) {
    struct stat its, ours;
    return fstatat(process->dir_fd, "ns/user", &its, 0) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
           its.st_ino == ours.st_ino;
}

static int64_t read_start_ns(const struct process *process) {
    AUTO_FREE char *stat = file_read(process->dir_fd, "stat", 4096, NULL);
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < STAT_START_FIELD; field++)
        at = strchr(at + 1, ' ');
    int64_t since_boot_ns = at ? strtoll(at, NULL, 10) * (SECOND_NS / sysconf(_SC_CLK_TCK)) : 0;
    return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + since_boot_ns;
}

int process_files_open(struct process_files *files, const struct process *process, struct error *err) {
    *files = (struct process_files){
        .root_fd = openat(process->dir_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC),
        .cwd_fd = openat(process->dir_fd, "cwd", O_PATH | O_DIRECTORY | O_CLOEXEC),
        .started_ns = read_start_ns(process),
    };
    AUTO_FREE char *text = file_read(process->dir_fd, "status", STATUS_LIMIT, NULL);
    struct process_status status;
    if (files->root_fd < 0 || !text || !process_read_status(process, 0, &status) ||
        !read_file_id(text, "\nUid:", &files->uid) || !read_file_id(text, "\nGid:", &files->gid))
        return error_from_errno(err, "cannot reach the files of process %d", process->pid);
    read_groups(text, files);
    files->capabilities = shares_our_users(process) ? status.capabilities : 0;
    return 0;
}

static bool is_in_group(const struct process_files *files, gid_t gid) {
    LIST_EACH (group, &files->groups)
        if (*group == gid)
            return true;
    return gid == files->gid;
}

bool process_files_gained_rights(const struct process_files *now, const struct process_files *before) {
    if (before->capabilities & READING_CAPABILITIES)
        return false;
    bool has_new_group = !is_in_group(before, now->gid);
    LIST_EACH (group, &now->groups)
        has_new_group |= !is_in_group(before, *group);
    return has_new_group || now->uid != before->uid || now->capabilities & READING_CAPABILITIES;
}

/* Without CAP_SETGID our own groups stay, which will do if it has them all. */
static bool adopt_groups(const struct process_files *files) {
    if (syscall(SYS_setgroups, files->groups.count, files->groups.items) == 0)
        return true;
    AUTO_FREE gid_t *ours = must_calloc(NGROUPS_MAX, sizeof *ours);
    int count = getgroups(NGROUPS_MAX, ours);
    while (count > 0 && is_in_group(files, ours[count - 1]))
        count--;
    return count == 0;
}

/* libc's setgroups would change every thread. The real and effective ids stay, so that the process's user
 * gains no right to signal or trace this thread. */
int process_files_adopt_rights(const struct process_files *files, struct error *err) {
    bool has_groups = adopt_groups(files);
    setfsgid(files->gid);
    setfsuid(files->uid);
    if (!has_groups || (gid_t)setfsgid(-1) != files->gid || (uid_t)setfsuid(-1) != files->uid)
        return error_set(err,
                         "gputap reads them as the job's user, uid %u, and for that needs CAP_SETUID and "
                         "CAP_SETGID",
                         files->uid);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool is_known = syscall(SYS_capget, &header, sets) == 0;
    sets[0].effective &= files->capabilities & READING_CAPABILITIES;
    sets[1].effective = 0;
    if (!is_known || syscall(SYS_capset, &header, sets) < 0)
        return error_from_errno(err, "cannot give up gputap's own rights");
    return 0;
}

char *process_files_read(const struct process_files *files, const char *path, size_t limit,
                         bool *is_newer_ret) {
    bool is_absolute = *path == '/';
    /* Opening a device or a pipe has effects, so it is looked at first. */
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS | (is_absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH),
    };
    AUTO_CLOSE int fd =
        (int)syscall(SYS_openat2, is_absolute ? files->root_fd : files->cwd_fd, path, &how, sizeof how);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return NULL;
    /* The files of /proc have no size. */
    errno = !S_ISREG(about.st_mode) || !about.st_size ? EMEDIUMTYPE
            : (size_t)about.st_size > limit           ? EFBIG
                                                      : 0;
    if (errno)
        return NULL;
    *is_newer_ret = about.st_mtime > files->started_ns / SECOND_NS + 1;
    AUTO_FREE char *same = must_format("/proc/self/fd/%d", fd);
    return file_read(AT_FDCWD, same, limit, NULL);
}

void process_files_close(struct process_files *files) {
    cleanup_close(&files->root_fd);
    cleanup_close(&files->cwd_fd);
    free(files->groups.items);
}
