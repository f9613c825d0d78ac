#pragma once

/* SHA-256, in lower-case hexadecimal digits. */

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    char text[65];
};

/* Fills all of `bytes`. */
typedef int digest_reader(const void *source, int64_t offset, char *bytes, size_t size, struct error *err);

struct digest digest_bytes(const void *bytes, size_t size);
int digest_stream(digest_reader *read_at, const void *source, int64_t offset, int64_t size,
                  struct digest *digest_ret, struct error *err);
int digest_file(int fd, int64_t offset, int64_t size, struct digest *digest_ret, struct error *err);
/* Fails with EILSEQ unless the file's first `size` bytes have that digest. */
int digest_check_file(int fd, int64_t size, const char *expected, struct error *err);
bool digest_is_valid(const char *text);
