#pragma once

/* For descriptors that are held for each thread or library of a job, of which there may be any number. */

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* Whether holding it still leaves half of gputap's descriptors free. */
static inline int descriptor_is_spare(int fd) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

/* Passes it on if it is spare; else closes it and fails with EMFILE. Takes -1 too. */
static inline int descriptor_keep(int fd) {
    if (fd < 0 || descriptor_is_spare(fd))
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}
