#pragma once

/* For descriptors that are held for each thread or library of a job, of which there may be any number. */

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* Passes it on if it lies in the first of `parts` equal parts of gputap's limit; else closes it and fails
 * with EMFILE. Takes -1 too. */
static inline int descriptor_keep_within(int fd, unsigned parts) {
    struct rlimit limit;
    if (fd < 0 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / parts))
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

/* Leaves half of them free. */
static inline int descriptor_keep(int fd) {
    return descriptor_keep_within(fd, 2);
}
