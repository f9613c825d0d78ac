#pragma once

#include <stddef.h>

/* Reads a whole file, also one of /proc that states no size, and ends the bytes with a NUL. Returns NULL
 * and sets errno on failure, to EFBIG past `limit` bytes. size_ret may be NULL. The caller frees. */
char *file_read(int dir_fd, const char *path, size_t limit, size_t *size_ret);
