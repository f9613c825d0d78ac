#pragma once

/* Reads files as a process would: below its root, and with no more rights than it has. The process chooses
 * the paths, and gputap may be root. */

#include "base/memory.h"
#include "proc/process.h"

struct process_files {
    int root_fd, cwd_fd;
    uid_t uid;
    gid_t gid;
    LIST(gid_t) groups;
    uint64_t capabilities; /* that count in our user namespace */
    int64_t started_ns;    /* on the wall clock */
};

/* They need closing even if it fails. */
int process_files_open(struct process_files *files, const struct process *process, struct error *err);
/* Whether it now may read anything that it could not `before`, as after running a set-user-ID program. */
bool process_files_gained_rights(const struct process_files *now, const struct process_files *before);
/* Lowers the calling thread's rights to the process's, for good. Other threads keep theirs. */
int process_files_adopt_rights(const struct process_files *files, struct error *err);
/* A whole regular file, followed by a NUL; or NULL and errno. It may block for as long as the file system
 * does. `is_newer_ret` says whether it was written after the process began. The caller frees. */
char *process_files_read(const struct process_files *files, const char *path, size_t limit,
                         bool *is_newer_ret);
void process_files_close(struct process_files *files);
