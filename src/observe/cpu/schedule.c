#include "observe/cpu/schedule.h"

#include "base/cleanup.h"
#include "proc/descriptors.h"

#include <fcntl.h>

static bool read_text(const struct process *process, pid_t tid, const char *file, int *fd, char *text,
                      size_t size) {
    bool is_new = *fd < 0;
    if (is_new) {
        snprintf(text, size, "task/%d/%s", tid, file);
        *fd = openat(process->dir_fd, text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    /* Keeping it only saves time, so it leaves room for those that are needed. */
    *fd = is_new ? descriptor_keep_within(*fd, 8) : *fd;
    return length > 0;
}

bool schedule_read(const struct process *process, pid_t tid, int *fd, struct schedule *schedule) {
    char text[80], *at;
    if (!read_text(process, tid, "schedstat", fd, text, sizeof text))
        return false;
    schedule->on_cpu_ns = strtoll(text, &at, 10);
    schedule->queued_ns = strtoll(at, &at, 10);
    schedule->switches = strtoll(at, &at, 10);
    return true;
}

/* The file says "running", or starts with the call and ends with the two pointers. */
bool schedule_read_blocked(const struct process *process, pid_t tid, struct registers *registers, int *call) {
    char text[256], *ip, *sp;
    AUTO_CLOSE int fd = -1;
    if (!read_text(process, tid, "syscall", &fd, text, sizeof text) || !(ip = strrchr(text, ' ')))
        return false;
    *ip++ = '\0';
    if (!(sp = strrchr(text, ' ')))
        return false;
    *call = (int)strtol(text, NULL, 10);
    *registers = (struct registers){0};
    register_set(registers, REGISTER_SP, strtoull(sp, NULL, 16));
    register_set(registers, REGISTER_IP, strtoull(ip, NULL, 16));
    return registers->values[REGISTER_SP];
}
