#include "fleet/hub/state_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define LOCK_FILE "server.lock"

char *state_folder_choose(struct fleet_options *options, struct error *err) {
    bool data_is_folder = options->data && !strstr(options->data, "://");
    const char *given = options->state ?: data_is_folder ? options->data : NULL;
    const char *data_home = getenv("XDG_DATA_HOME") ?: "", *home = getenv("HOME") ?: "";
    char *state = given               ? must_strdup(given)
                  : *data_home == '/' ? must_format("%s/gputap", data_home)
                  : *home == '/'      ? must_format("%s/.local/share/gputap", home)
                                      : NULL;
    if (!state)
        error_set(err, "HOME is not set, so there is no default folder; name one with %s",
                  options->data ? "--state" : "--data");
    options->state = state;
    options->data = options->data ?: state;
    return state;
}

int state_folder_make(const char *path, struct error *err) {
    AUTO_FREE char *start = must_format("%s/", path);
    for (char *slash = start; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(start, 0700) < 0 && errno != EEXIST)
            return error_set(err, "cannot make the folder %s: %s; name another with --data or --state", start,
                             strerror(errno));
    }
    return 0;
}

/* Storage clears these, and other programs use such names too. */
static int check_unused(const char *path, struct error *err) {
    static const char *const cleared[] = {CACHE_FOLDER, INCOMING_FOLDER};
    for (size_t i = 0; i < COUNT_OF(cleared); i++) {
        AUTO_FREE char *below = must_format("%s/%s", path, cleared[i]);
        if (lstat(below, &(struct stat){0}) == 0)
            return error_set(err,
                             "%s is not a gputap server's, and the server would empty it; name a new folder "
                             "with --data or --state, such as %s/gputap",
                             below, path);
    }
    return 0;
}

int state_folder_lock(const char *path, struct error *err) {
    AUTO_FREE char *file = must_format("%s/" LOCK_FILE, path);
    if (access(file, F_OK) < 0 && check_unused(path, err) < 0)
        return -1;
    AUTO_CLOSE int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    /* Unlike flock's, this lock is not held on by a child between its fork and its exec. */
    struct flock lock = {.l_type = F_WRLCK};
    if (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0)
        return take_fd(&fd);
    if (fd < 0 || (errno != EAGAIN && errno != EACCES))
        return error_set(err, "cannot lock %s: %s; name a folder of your own with --data or --state", file,
                         strerror(errno));
    fcntl(fd, F_GETLK, &lock);
    AUTO_FREE char *holder = lock.l_pid > 0 ? must_format(" (process %d)", lock.l_pid) : NULL;
    return error_set(err, "another gputap server%s uses %s; end it, or name another folder", holder ?: "",
                     path);
}
