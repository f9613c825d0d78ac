#pragma once

#include <sys/types.h>

/* Reads a whole file, also one of /proc that states no size, and ends the bytes with a NUL. Returns NULL
 * and sets errno on failure, to EFBIG past `limit` bytes. size_ret may be NULL. The caller frees. */
char *file_read(int dir_fd, const char *path, size_t limit, size_t *size_ret);
/* A new file in that folder, which has no name and goes when it is closed; or -1 and errno. */
int file_open_temporary(const char *folder);
/* These write all of it at the file's position, or fail with -1 and errno. */
int file_write(int fd, const void *bytes, size_t size);
int file_copy(int from_fd, off_t offset, size_t size, int to_fd);
