#include "fleet/storage/digest.h"

#include "base/cleanup.h"
#include "base/memory.h"

/* These calls need no provider set up, which would cost an idle agent memory. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>

#define BUFFER_BYTES (256 << 10)

static struct digest finish(SHA256_CTX *state) {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    SHA256_Final(bytes, state);
    struct digest digest;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digest.text + 2 * i, 3, "%02x", bytes[i]);
    return digest;
}

struct digest digest_bytes(const void *bytes, size_t size) {
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes, size);
    return finish(&state);
}

int digest_stream(digest_reader *read_at, const void *source, int64_t offset, int64_t size,
                  struct digest *digest_ret, struct error *err) {
    SHA256_CTX state;
    SHA256_Init(&state);
    AUTO_FREE char *bytes = must_resize(NULL, BUFFER_BYTES, 1);
    for (int64_t done = 0; done < size; done += BUFFER_BYTES) {
        size_t wanted = MIN(BUFFER_BYTES, size - done);
        if (read_at(source, offset + done, bytes, wanted, err) < 0)
            return -1;
        SHA256_Update(&state, bytes, wanted);
    }
    *digest_ret = finish(&state);
    return 0;
}

static int read_file_at(const void *fd, int64_t offset, char *bytes, size_t size, struct error *err) {
    errno = ENODATA; /* what a short read means */
    if (pread(*(const int *)fd, bytes, size, offset) != (ssize_t)size)
        return error_from_errno(err, "cannot read a file for its checksum");
    return 0;
}

int digest_file(int fd, int64_t offset, int64_t size, struct digest *digest_ret, struct error *err) {
    return digest_stream(read_file_at, &fd, offset, size, digest_ret, err);
}

int digest_check_file(int fd, int64_t size, const char *expected, struct error *err) {
    struct digest digest;
    if (digest_file(fd, 0, size, &digest, err) < 0)
        return -1;
    if (strcmp(digest.text, expected) == 0)
        return 0;
    error_set(err, "the part does not match its SHA-256; send it again from the start");
    err->number = EILSEQ;
    return -1;
}

bool digest_is_valid(const char *text) {
    return text && strspn(text, "0123456789abcdef") == 2 * SHA256_DIGEST_LENGTH &&
           !text[2 * SHA256_DIGEST_LENGTH];
}
