#include "base/file.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/sendfile.h>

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

int file_write(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return -1;
        done += wrote < 0 ? 0 : wrote;
    }
    return 0;
}

int file_copy(int from_fd, off_t offset, size_t size, int to_fd) {
    for (off_t end = offset + (off_t)size; offset < end;) {
        errno = ENODATA; /* if the file ends too soon */
        if (sendfile(to_fd, from_fd, &offset, end - offset) <= 0 && errno != EINTR)
            return -1;
    }
    return 0;
}

int file_open_temporary(const char *folder) {
    AUTO_FREE char *path = must_format("%s/temporary-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}
