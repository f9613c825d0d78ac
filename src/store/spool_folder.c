#include "store/spool_folder.h"

#include "base/cleanup.h"
#include "store/folder.h"
#include "store/manifest_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define RESERVE_FILE "reserve"
#define RESERVE_BYTES (16 << 20)

/* Whether every entry of the folder is among `allowed`, which ends with NULL. */
static bool holds_only(const char *path, const char *const *allowed) {
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        bool known = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        for (size_t i = 0; !known && allowed[i]; i++)
            known = strcmp(entry->d_name, allowed[i]) == 0;
        if (!known)
            return false;
    }
    return dir != NULL;
}

static bool rename_can_replace(const char *path) {
    AUTO_FREE char *parent = must_format("%s/..", path);
    struct stat own, above, working;
    if (stat(path, &own) < 0 || stat(parent, &above) < 0 || access(parent, W_OK) < 0)
        return false;
    struct statx details;
    bool is_mount = own.st_dev != above.st_dev || (statx(AT_FDCWD, path, 0, 0, &details) == 0 &&
                                                   (details.stx_attributes & STATX_ATTR_MOUNT_ROOT));
    bool is_working =
        stat(".", &working) == 0 && working.st_dev == own.st_dev && working.st_ino == own.st_ino;
    return !is_mount && !is_working;
}

static int choose_path(struct spool_folder *folder, const char *profile_path, struct error *err) {
    struct stat status;
    bool exists = lstat(profile_path, &status) == 0;
    if (!*profile_path)
        return error_set(err, "the profile's path is empty; name a new folder with -o");
    if (exists && !holds_only(profile_path, (const char *[]){"lost+found", NULL}))
        return error_set(
            err,
            "cannot write a profile to %s: it exists and is not an empty folder; remove it, or name "
            "another with -o",
            profile_path);
    if (exists && !rename_can_replace(profile_path)) {
        folder->path = must_strdup(profile_path);
        return 0;
    }
    folder->path = folder_unfinished_path(profile_path);
    folder->final_path =
        must_format("%.*s", (int)(strlen(folder->path) - strlen(UNFINISHED_SUFFIX)), folder->path);
    return 0;
}

/* What a recorder leaves that dies before its first row can be used again. */
static bool holds_no_rows(const struct spool_folder *folder) {
    if (!holds_only(folder->path, (const char *[]){MANIFEST_FILE, MANIFEST_DRAFT_FILE, RESERVE_FILE, NULL}))
        return false;
    struct manifest manifest = {0};
    enum profile_state state;
    struct error failure;
    bool loaded = manifest_load(folder->fd, &manifest, &state, &failure) == 0;
    manifest_free(&manifest);
    return loaded ? state != PROFILE_COMPLETE : failure.number == ENOENT;
}

void spool_folder_reserve(const struct spool_folder *folder) {
    struct statvfs disk;
    AUTO_CLOSE int fd = folder_open(folder->fd, RESERVE_FILE, O_WRONLY | O_CREAT);
    if (fd >= 0 && fstatvfs(fd, &disk) == 0)
        posix_fallocate(fd, 0, (off_t)MIN(RESERVE_BYTES, disk.f_bavail * disk.f_frsize / 4));
}

void spool_folder_empty(int fd) {
    static const char *const others[] = {SPOOL_FOLDER, RESERVE_FILE, MANIFEST_DRAFT_FILE, MANIFEST_FILE,
                                         IMPORT_MARK_FILE};
    for (size_t table = 0; table < TABLE_COUNT; table++)
        folder_remove(fd, schema[table].name);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        folder_remove(fd, others[i]);
}

int spool_folder_claim(struct spool_folder *folder, const char *profile_path, struct error *err) {
    *folder = (struct spool_folder){.fd = -1};
    if (choose_path(folder, profile_path, err) < 0)
        return -1;
    if (mkdir(folder->path, 0777) == 0 || errno == EEXIST)
        folder->fd =
            open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (folder->final_path ? O_NOFOLLOW : 0));
    if (folder->fd < 0)
        return error_set(err, "cannot create %s: %s; name a place where you can write with -o", folder->path,
                         strerror(errno));
    if (flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(
            err,
            "cannot write a profile to %s: another gputap is recording to it; wait for that one, or name "
            "another folder with -o",
            profile_path);
    if (folder_file_size(folder->fd, IMPORT_MARK_FILE) >= 0)
        spool_folder_empty(folder->fd);
    if (folder->final_path && !holds_no_rows(folder))
        return error_set(
            err,
            "cannot write a profile to %s: %s is left from a capture that was cut short; read it with "
            "`gputap report` and remove it, or name another folder with -o",
            profile_path, folder->path);
    return 0;
}

void spool_folder_release_reserve(const struct spool_folder *folder) {
    folder_remove(folder->fd, RESERVE_FILE);
}

int spool_folder_publish(const struct spool_folder *folder, struct error *err) {
    folder_remove(folder->fd, SPOOL_FOLDER);
    folder_remove(folder->fd, IMPORT_MARK_FILE);
    if (folder->final_path && rename(folder->path, folder->final_path) < 0)
        return error_set(err,
                         "cannot rename %s to %s: %s; the profile is whole, so use it under the first name",
                         folder->path, folder->final_path, strerror(errno));
    return 0;
}

void spool_folder_remove(const struct spool_folder *folder) {
    folder_remove(folder->fd, SPOOL_FOLDER);
    folder_remove(folder->fd, RESERVE_FILE);
    folder_remove(folder->fd, IMPORT_MARK_FILE);
    folder_remove(folder->fd, MANIFEST_FILE);
    if (folder->final_path)
        rmdir(folder->path);
}

void spool_folder_close(struct spool_folder *folder) {
    cleanup_close(&folder->fd);
    free(folder->path);
    free(folder->final_path);
}
