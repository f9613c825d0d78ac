#include "attach/family.h"

#include "base/cleanup.h"

#include <fcntl.h>

struct newcomer {
    pid_t pid, parent_pid;
};

void family_add_root(struct family *family, pid_t pid) {
    if (!pid_list_has(&family->members, pid))
        *LIST_APPEND(&family->members) = pid;
}

static pid_t parent_of(pid_t pid) {
    AUTO(process_close) struct process process;
    struct process_status status;
    struct error ignored;
    return process_open(&process, pid, &ignored) == 0 && process_read_status(&process, 0, &status)
               ? status.parent_pid
               : 0;
}

void family_refresh(struct family *family) {
    pid_list living = {0};
    pids_in_folder(AT_FDCWD, "/proc", &living);
    size_t kept = 0;
    LIST_EACH (member, &family->members)
        if (pid_list_has(&living, *member))
            family->members.items[kept++] = *member;
    family->members.count = kept;

    /* Rebuilt each time, so that a pid is read again once it has been reused. */
    struct intern_table strangers = {0};
    LIST(struct newcomer) newcomers = {0};
    LIST_EACH (pid, &living) {
        if (*pid == getpid() || pid_list_has(&family->members, *pid))
            continue;
        if (!intern_find(&family->strangers, pid, sizeof *pid))
            *LIST_APPEND(&newcomers) = (struct newcomer){*pid, parent_of(*pid)};
        intern_add(&strangers, pid, sizeof *pid, NULL);
    }
    /* Pids wrap, so a child can be listed before its parent. */
    for (size_t before = 0; before != family->members.count;) {
        before = family->members.count;
        LIST_EACH (newcomer, &newcomers)
            if (pid_list_has(&family->members, newcomer->parent_pid))
                family_add_root(family, newcomer->pid);
    }
    intern_free(&family->strangers);
    family->strangers = strangers;
    free(newcomers.items);
    free(living.items);
}

void family_free(struct family *family) {
    free(family->members.items);
    intern_free(&family->strangers);
}
