#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Ties a resource to its scope. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_CLOSE AUTO(cleanup_close)
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_FCLOSE AUTO(cleanup_fclose)
#define AUTO_CLOSEDIR AUTO(cleanup_closedir)

static inline void cleanup_close(const int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

static inline void cleanup_free(void *pointer) {
    free(*(void **)pointer);
}

static inline void cleanup_fclose(FILE **file) {
    if (*file)
        fclose(*file);
}

static inline void cleanup_closedir(DIR **dir) {
    if (*dir)
        closedir(*dir);
}

/* Hands a descriptor on, out of its AUTO_CLOSE scope. */
static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
