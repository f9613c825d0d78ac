#pragma once

/* Where a process's cgroup lies in our file system. */

#include <stdbool.h>
#include <stddef.h>

struct cgroup_place {
    char *folder;      /* NULL if no mount of ours shows it */
    size_t mount_size; /* the start of `folder` that is the mount point */
    char *path;        /* as /proc/PID/cgroup has it; NULL if the process is in no such hierarchy */
    char *pattern; /* of the folder, where a mount shows it but our cgroup namespace hides part of its path */
};

/* From the texts of /proc/self/mountinfo and /proc/PID/cgroup: the cgroup of v2, or that of v1's `cpu`. */
struct cgroup_place mounts_find_cgroup(const char *mounts, const char *cgroups, bool v2);
/* Where there is only a pattern, and one folder matches it, that becomes `folder`, and gives `path`. */
void cgroup_place_search(struct cgroup_place *place);
void cgroup_place_free(struct cgroup_place *place);
