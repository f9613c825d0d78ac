#include "base/file.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <fcntl.h>

char *file_read(int dir_fd, const char *path, size_t limit, size_t *size_ret) {
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    size_t size = 0, capacity = 4096;
    char *bytes = must_resize(NULL, capacity + 1, 1);
    for (;;) {
        ssize_t got = read(fd, bytes + size, capacity - size);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 || size + got > limit) {
            int number = got < 0 ? errno : EFBIG;
            free(bytes);
            errno = number;
            return NULL;
        }
        size += got;
        if (size == capacity) {
            capacity *= 2;
            bytes = must_resize(bytes, capacity + 1, 1);
        }
    }
    bytes[size] = '\0';
    if (size_ret)
        *size_ret = size;
    return bytes;
}
