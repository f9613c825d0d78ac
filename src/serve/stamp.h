#pragma once

/* Notices that a file was rewritten or replaced, also behind a link, as Kubernetes does with a Secret. */

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

/* Zero is a file that is not there. */
struct stamp {
    ino_t inode;
    off_t size;
    struct timespec changed;
};

/* Whether it differs from the file's, which it then becomes. */
static inline bool stamp_renew(struct stamp *stamp, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    struct stamp old = *stamp;
    *stamp = (struct stamp){status.st_ino, status.st_size, status.st_ctim};
    return memcmp(stamp, &old, sizeof old) != 0;
}
