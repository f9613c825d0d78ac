#include "store/folder.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

struct folder_path folder_path(const char *format, ...) {
    struct folder_path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

struct folder_path folder_table_path(size_t process, enum table_id table) {
    return folder_path("%s/process=%zu", schema[table].name, process);
}

struct folder_path folder_part_path(size_t process, enum table_id table, size_t part) {
    return folder_path("%s/part-%05zu.parquet", folder_table_path(process, table).text, part);
}

char *folder_unfinished_path(const char *profile_path) {
    AUTO_FREE char *resolved = realpath(profile_path, NULL);
    const char *path = resolved ? resolved : profile_path;
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return must_format("%.*s" UNFINISHED_SUFFIX, length, path);
}

/* Opens the folder that holds *path, one step at a time, and leaves the last name in *path. */
static int open_parent(int dir_fd, const char **path, bool create) {
    int fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; fd >= 0 && (slash = strchr(*path, '/')); *path = slash + 1) {
        AUTO_CLOSE int parent = fd;
        struct folder_path name = folder_path("%.*s", (int)(slash - *path), *path);
        fd = openat(parent, name.text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT && create && (mkdirat(parent, name.text, 0777) == 0 || errno == EEXIST))
            fd = openat(parent, name.text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

int folder_open(int dir_fd, const char *path, int flags) {
    AUTO_CLOSE int parent = open_parent(dir_fd, &path, flags & O_CREAT);
    if (parent < 0)
        return -1;
    /* Asked first, because merely opening a pipe or a device can block or act. */
    struct stat status;
    if (!(flags & O_DIRECTORY) && fstatat(parent, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISREG(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    return openat(parent, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
}

int folder_open_nameless(int dir_fd, const char *path) {
    int fd = folder_open(dir_fd, path, O_RDWR | O_CREAT | O_TRUNC);
    if (fd >= 0)
        folder_remove(dir_fd, path);
    return fd;
}

int folder_make(int dir_fd, const char *path) {
    AUTO_CLOSE int parent = open_parent(dir_fd, &path, true);
    return parent < 0 ? -1 : mkdirat(parent, path, 0777);
}

int folder_list(int dir_fd, const char *path, folder_names *names) {
    int fd = folder_open(dir_fd, path, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            *LIST_APPEND(names) = folder_path("%s", entry->d_name);
    return dir ? 0 : -1;
}

int64_t folder_file_size(int dir_fd, const char *path) {
    AUTO_CLOSE int fd = folder_open(dir_fd, path, O_RDONLY);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : -1;
}

/* nftw passes no context. */
static _Thread_local int64_t counted_bytes;

static int count_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)path, (void)place;
    counted_bytes += kind == FTW_F ? status->st_size : 0;
    return 0;
}

int64_t folder_total_bytes(const char *path) {
    counted_bytes = 0;
    nftw(path, count_file, 4, FTW_PHYS);
    return counted_bytes;
}

int64_t folder_checksum(int dir_fd, const char *path) {
    AUTO_CLOSE int fd = folder_open(dir_fd, path, O_RDONLY);
    if (fd < 0)
        return -1;
    uint32_t hash = 2166136261U;
    unsigned char bytes[65536];
    ssize_t got;
    while ((got = read(fd, bytes, sizeof bytes)) > 0)
        for (ssize_t i = 0; i < got; i++)
            hash = (hash ^ bytes[i]) * 16777619U;
    return got < 0 ? -1 : (int64_t)hash;
}

char *folder_read(int dir_fd, const char *path, size_t limit, size_t *size_ret) {
    AUTO_CLOSE int fd = folder_open(dir_fd, path, O_RDONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    if ((size_t)status.st_size > limit) {
        errno = EFBIG;
        return NULL;
    }
    char *bytes = must_calloc(status.st_size + 1, 1);
    ssize_t got = read(fd, bytes, status.st_size);
    if (got < 0) {
        free(bytes);
        return NULL;
    }
    *size_ret = got;
    return bytes;
}

int folder_write(int dir_fd, const char *path, int mode, const void *bytes, size_t size) {
    AUTO_CLOSE int fd = folder_open(dir_fd, path, O_WRONLY | O_CREAT | mode);
    if (fd < 0 || file_write(fd, bytes, size) < 0)
        return -1;
    /* A network file system reports a full disk only now. */
    return close(take_fd(&fd));
}

int folder_move(int dir_fd, const char *from, const char *to) {
    return folder_move_between(dir_fd, from, dir_fd, to);
}

int folder_move_between(int from_fd, const char *from, int to_fd, const char *to) {
    AUTO_CLOSE int from_parent = open_parent(from_fd, &from, false);
    if (from_parent < 0)
        return -1;
    AUTO_CLOSE int to_parent = open_parent(to_fd, &to, true);
    return to_parent < 0 ? -1 : renameat(from_parent, from, to_parent, to);
}

void folder_remove(int dir_fd, const char *path) {
    AUTO_CLOSE int parent = open_parent(dir_fd, &path, false);
    if (parent < 0 || unlinkat(parent, path, 0) == 0)
        return;
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            folder_remove(fd, entry->d_name);
    unlinkat(parent, path, AT_REMOVEDIR);
}

int folder_error(struct error *err, const char *path) {
    int number = errno;
    if (number == ELOOP || number == ENOTDIR)
        error_set(err,
                  "%s is a link or a special file, or lies behind one, and gputap reads nothing outside a "
                  "profile; copy the profile with `cp -rL`",
                  path);
    else if (number == EACCES)
        error_set(err, "%s is not readable to you; ask its owner for access", path);
    else
        error_set(err, "cannot read %s (%s); " FIX_DAMAGE, path, strerror(number));
    err->number = number;
    return -1;
}
