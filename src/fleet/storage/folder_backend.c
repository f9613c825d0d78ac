/* Objects as files. Each is written as a draft, and renamed once it is on the disk. */

#include "fleet/storage/backend.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define DRAFTS_FOLDER "gputap-drafts"

struct folder_store {
    const char *place;
    int fd; /* of the objects' folder. It holds the lock that keeps a second server out. */
};

static struct folder_path capture_of(const char *key) {
    return folder_path("%.*s", (int)strcspn(key, "/"), key);
}

static int sync_folder(int dir_fd, const char *path) {
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -1 : fsync(fd);
}

static void *open_store(const char *place, const atomic_bool *stopping, struct error *err) {
    (void)stopping;
    AUTO_FREE char *path = must_format("%s/" OBJECTS_FOLDER, place);
    mkdir(place, 0700);
    AUTO_CLOSE int fd =
        mkdir(path, 0700) == 0 || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || access(path, W_OK) < 0 || sync_folder(fd, "..") < 0) {
        error_set(err, "cannot keep profiles in %s: %s; name a folder where you can write with --data", path,
                  strerror(errno));
        return NULL;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        error_set(err, "another gputap server keeps its profiles in %s; name another folder with --data",
                  place);
        return NULL;
    }
    folder_remove(fd, DRAFTS_FOLDER);
    struct folder_store *store = must_calloc(1, sizeof *store);
    *store = (struct folder_store){place, take_fd(&fd)};
    return store;
}

static int put_object(void *context, const char *key, int fd, int64_t size, struct error *err) {
    const struct folder_store *store = context;
    struct folder_path draft = folder_path(DRAFTS_FOLDER "/%d", gettid());
    AUTO_CLOSE int to_fd = folder_open(store->fd, draft.text, O_WRONLY | O_CREAT | O_TRUNC);
    if (to_fd >= 0 && file_copy(fd, 0, size, to_fd) == 0 && fsync(to_fd) == 0 &&
        folder_move(store->fd, draft.text, key) == 0 && sync_folder(store->fd, capture_of(key).text) == 0 &&
        fsync(store->fd) == 0)
        return 0;
    error_from_errno(err, "cannot write to %s", store->place);
    folder_remove(store->fd, draft.text);
    return -1;
}

static int get_object(void *context, const char *key, int fd, struct error *err) {
    const struct folder_store *store = context;
    AUTO_CLOSE int from_fd = folder_open(store->fd, key, O_RDONLY);
    if (from_fd < 0 || file_copy(from_fd, 0, lseek(from_fd, 0, SEEK_END), fd) < 0)
        return error_from_errno(err, "cannot copy %s/" OBJECTS_FOLDER "/%s", store->place, key);
    return 0;
}

static int list_objects(void *context, const char *capture, folder_names *names, struct error *err) {
    const struct folder_store *store = context;
    if (folder_list(store->fd, capture ? capture : ".", names) < 0 && errno != ENOENT)
        return error_from_errno(err, "cannot list %s/" OBJECTS_FOLDER, store->place);
    return 0;
}

static int remove_object(void *context, const char *key, struct error *err) {
    const struct folder_store *store = context;
    if (unlinkat(store->fd, key, 0) < 0 && errno != ENOENT)
        return error_from_errno(err, "cannot remove %s/" OBJECTS_FOLDER "/%s", store->place, key);
    /* With the last object its folder goes, for good: what came back after a power cut would be listed again.
     */
    if (unlinkat(store->fd, capture_of(key).text, AT_REMOVEDIR) == 0)
        fsync(store->fd);
    return 0;
}

static void close_store(void *context) {
    struct folder_store *store = context;
    close(store->fd);
    free(store);
}

const struct backend folder_backend = {"folder",   "",           open_store,    put_object,
                                       get_object, list_objects, remove_object, close_store};
