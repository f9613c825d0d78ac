#include "proc/process.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>

#define PROC_FILE_LIMIT (16 << 20)
#define LAUNCHER_GENERATIONS 4

int process_open(struct process *process, pid_t pid, struct error *err) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    *process = (struct process){pid, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), -1};
    if (process->dir_fd >= 0)
        return 0;
    if (errno != ENOENT)
        return error_from_errno(err, "cannot open %s", path);
    return error_set(err,
                     "no process has pid %d here; `gputap ps` lists the candidates (a pid seen inside a "
                     "container differs from the one outside)",
                     pid);
}

static int read_yama_scope(void) {
    AUTO_FREE char *text = file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, NULL);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static bool has_capability(int capability) {
    AUTO(process_close) struct process self;
    struct process_status status;
    struct error ignored;
    return process_open(&self, getpid(), &ignored) == 0 && process_read_status(&self, 0, &status) &&
           (status.capabilities >> capability & 1);
}

static const char *remedy_for_no_right(void) {
    return geteuid() == 0 ? "give gputap CAP_SYS_PTRACE (in a container: --cap-add SYS_PTRACE)"
                          : "run gputap with sudo";
}

int process_check_right_to_trace(struct error *err) {
    int scope = read_yama_scope();
    if (scope >= 3)
        return error_set(
            err,
            "kernel.yama.ptrace_scope is 3, which forbids all tracing; boot the node with a lower value");
    if (has_capability(CAP_SYS_PTRACE))
        return 0;
    const char *allowed = scope == 0   ? "only to your own processes"
                          : scope == 1 ? "only to `record -- COMMAND`"
                                       : "to no process";
    return error_set(err,
                     "gputap may attach %s (no CAP_SYS_PTRACE, kernel.yama.ptrace_scope %d); for others, %s",
                     allowed, scope, remedy_for_no_right());
}

int process_explain_denial(const struct process *process, struct error *err) {
    pid_t pid = process->pid;
    struct process_status status;
    struct stat memory;
    if (!process_read_status(process, 0, &status) || fstatat(process->dir_fd, "mem", &memory, 0) < 0)
        return error_set(err, "process %d has exited", pid);
    int scope = read_yama_scope();
    if (scope >= 3)
        return error_set(err,
                         "no permission to attach to %d: kernel.yama.ptrace_scope is 3, which forbids all "
                         "tracing; boot the node with a lower value",
                         pid);
    if (has_capability(CAP_SYS_PTRACE) && memory.st_uid != geteuid() && !has_capability(CAP_DAC_OVERRIDE))
        return error_set(err,
                         "no permission to attach to %d: its files in /proc are uid %u's; give gputap "
                         "CAP_DAC_OVERRIDE too (in a container: --cap-add DAC_OVERRIDE)",
                         pid, memory.st_uid);
    if (has_capability(CAP_SYS_PTRACE))
        return error_set(err,
                         "no permission to attach to %d although gputap has CAP_SYS_PTRACE: a security "
                         "module, a seccomp profile or a user namespace denies it; run gputap on the host",
                         pid);
    const char *remedy = remedy_for_no_right();
    if (status.uid != geteuid())
        return error_set(err, "no permission to attach to %d: its owner is uid %u and you are uid %u; %s",
                         pid, status.uid, geteuid(), remedy);
    /* The kernel hands a non-dumpable process's files to root. */
    if (memory.st_uid != status.uid)
        return error_set(err,
                         "no permission to attach to %d: it has made itself non-dumpable, so only "
                         "CAP_SYS_PTRACE may trace it; %s",
                         pid, remedy);
    if (scope > 0)
        return error_set(err,
                         "no permission to attach to %d: kernel.yama.ptrace_scope is %d; %s, or set "
                         "`sysctl kernel.yama.ptrace_scope=0`",
                         pid, scope, remedy);
    return error_set(err,
                     "no permission to attach to %d: it is non-dumpable, or has a group or capabilities "
                     "that gputap lacks; %s",
                     pid, remedy);
}

int process_open_memory(struct process *process, struct error *err) {
    struct process_status status;
    if (process_read_status(process, 0, &status) && status.state == 'Z' && status.thread_count > 1)
        return error_set(err,
                         "the main thread of process %d has exited, and /proc no longer shows its memory; if "
                         "the job runs on, make its main thread wait instead of calling pthread_exit",
                         process->pid);
    process->memory_fd = openat(process->dir_fd, "mem", O_RDWR | O_CLOEXEC);
    if (process->memory_fd < 0 && (errno == EACCES || errno == EPERM))
        return process_explain_denial(process, err);
    if (process->memory_fd < 0 && errno != ESRCH && errno != ENOENT)
        return error_from_errno(err, "cannot open the memory of %d", process->pid);
    if (process->memory_fd < 0 || process_program_ended(process))
        return error_set(err,
                         "process %d has exited, or is a kernel thread; `gputap ps` lists the candidates",
                         process->pid);
    return 0;
}

void process_close(struct process *process) {
    cleanup_close(&process->dir_fd);
    cleanup_close(&process->memory_fd);
    process->dir_fd = process->memory_fd = -1;
}

bool process_read(const struct process *process, uint64_t address, void *buffer, size_t size) {
    return pread(process->memory_fd, buffer, size, (off_t)address) == (ssize_t)size;
}

bool process_write(const struct process *process, uint64_t address, const void *bytes, size_t size) {
    return pwrite(process->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool process_program_ended(const struct process *process) {
    /* An unmapped address gives EIO while the address space lives, and end of file after. */
    char byte;
    return pread(process->memory_fd, &byte, 1, 0) == 0;
}

bool process_is_gputap(const struct process *process) {
    struct stat its, ours;
    return fstatat(process->dir_fd, "exe", &its, 0) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           its.st_dev == ours.st_dev && its.st_ino == ours.st_ino;
}

static const char *status_field(const char *text, const char *label, const char *absent) {
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : absent;
}

static pid_t last_number_on_line(const char *line) {
    const char *last = line + strcspn(line, "\n");
    while (last > line && last[-1] != '\t')
        last--;
    return (pid_t)strtol(last, NULL, 10);
}

int process_check_namespace(struct error *err) {
    AUTO_FREE char *text = file_read(AT_FDCWD, "/proc/self/status", PROC_FILE_LIMIT, NULL);
    /* One pid for each namespace, from that of /proc down to ours. */
    const char *pids = text ? status_field(text, "\nNSpid:\t", "") : NULL;
    if (pids && pids[strcspn(pids, "\t\n")] != '\t')
        return 0;
    return error_set(err,
                     "/proc is missing, or is of another pid namespace, where a pid means another process; "
                     "mount this namespace's own (unshare --mount-proc, or nsenter --pid --mount)");
}

bool process_read_status(const struct process *process, pid_t tid, struct process_status *status) {
    char path[48] = "status";
    if (tid)
        snprintf(path, sizeof path, "task/%d/status", tid);
    AUTO_FREE char *text = file_read(process->dir_fd, path, PROC_FILE_LIMIT, NULL);
    if (!text)
        return false;
    const char *features = status_field(text, "\nx86_Thread_features:\t", "");
    *status = (struct process_status){
        .state = *status_field(text, "\nState:\t", "?"),
        .group_pid = (pid_t)strtol(status_field(text, "\nTgid:\t", "0"), NULL, 10),
        .parent_pid = (pid_t)strtol(status_field(text, "\nPPid:\t", "0"), NULL, 10),
        .tracer_pid = (pid_t)strtol(status_field(text, "\nTracerPid:\t", "0"), NULL, 10),
        .inner_pid =
            last_number_on_line(status_field(text, "\nNSpid:\t", status_field(text, "\nPid:\t", "0"))),
        .uid = (uid_t)strtoul(status_field(text, "\nUid:\t", "0"), NULL, 10),
        .thread_count = (int)strtol(status_field(text, "\nThreads:\t", "0"), NULL, 10),
        .sleep_count = strtoll(status_field(text, "\nvoluntary_ctxt_switches:\t", "0"), NULL, 10),
        .seccomp_mode = (int)strtol(status_field(text, "\nSeccomp:\t", "0"), NULL, 10),
        .seccomp_filters = (int)strtol(status_field(text, "\nSeccomp_filters:\t", "-1"), NULL, 10),
        .has_shadow_stack = strncmp(features, "shstk", 5) == 0,
        .caught_signals = strtoull(status_field(text, "\nSigCgt:\t", "0"), NULL, 16),
        .capabilities = strtoull(status_field(text, "\nCapEff:\t", "0"), NULL, 16),
    };
    const char *name = status_field(text, "Name:\t", "");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return true;
}

static void learn_from(const struct process *process, const char *file, struct secrets *secrets) {
    size_t size;
    AUTO_FREE char *words = file_read(process->dir_fd, file, PROC_FILE_LIMIT, &size);
    if (words)
        secrets_learn(secrets, words, size);
}

/* A launcher hands its own arguments to its workers, in a pipe or as bare values. */
static void learn_from_ancestors(const struct process *process, int generations, struct secrets *secrets) {
    struct process_status status;
    if (!generations || !process_read_status(process, 0, &status))
        return;
    AUTO(process_close) struct process parent;
    if (process_open(&parent, status.parent_pid, &(struct error){0}) < 0)
        return;
    learn_from(&parent, "cmdline", secrets);
    learn_from_ancestors(&parent, generations - 1, secrets);
}

char *process_command(const struct process *process, struct secrets *secrets) {
    size_t size;
    AUTO_FREE char *words = file_read(process->dir_fd, "cmdline", PROC_FILE_LIMIT, &size);
    if (!words)
        return must_strdup("");
    /* Its own first, since there is a limit to how many are kept. */
    secrets_learn(secrets, words, size);
    learn_from(process, "environ", secrets);
    learn_from_ancestors(process, LAUNCHER_GENERATIONS, secrets);
    return secrets_hide_in_command(secrets, words, size);
}

bool process_has_command(const struct process *process) {
    char first;
    AUTO_CLOSE int fd = openat(process->dir_fd, "cmdline", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &first, 1) == 1;
}

char *process_variable(const struct process *process, const char *name) {
    size_t size, name_length = strlen(name);
    AUTO_FREE char *block = file_read(process->dir_fd, "environ", PROC_FILE_LIMIT, &size);
    for (const char *entry = block; block && entry < block + size; entry += strlen(entry) + 1)
        if (strncmp(entry, name, name_length) == 0 && entry[name_length] == '=')
            return must_strdup(entry + name_length + 1);
    return NULL;
}
