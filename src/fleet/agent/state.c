#include "fleet/agent/state.h"

#include "fleet/hub/state_folder.h"
#include "fleet/order.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A folder of its own, since the one that it is given may be open to all, as a pod's emptyDir is. The agent
 * clears it, so its name is not that of a server's profiles. */
#define OWN_FOLDER "agent-captures"
/* The newest ids, one a line. */
#define RECORDED_FILE "recorded"
#define RECORDED_BYTES (100 * CAPTURE_ID_SIZE)

int state_open(struct state *state, const char *parent_path, struct error *err) {
    struct stat status;
    *state = (struct state){must_format("%s/" OWN_FOLDER, parent_path), -1};
    if (state_folder_make(state->path, err) == 0)
        state->fd = open(state->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (state->fd < 0 || fstat(state->fd, &status) < 0)
        return error_set(err, "cannot use %s: %s; name a folder where the agent can write with --state",
                         state->path, strerror(errno));
    if (status.st_uid != geteuid() || fchmod(state->fd, 0700) < 0)
        return error_set(err, "%s is another user's, or read-only; name another folder with --state",
                         state->path);
    if (flock(state->fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, "another agent uses %s; stop it, or name another folder with --state",
                         parent_path);
    return 0;
}

void state_close(struct state *state) {
    cleanup_close(&state->fd);
    free(state->path);
}

void state_keep_only(const struct state *state, const char *capture) {
    AUTO_CLOSEDIR DIR *folder = opendir(state->path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (capture_id_is_valid(entry->d_name) && strcmp(entry->d_name, capture) != 0)
            folder_remove(state->fd, entry->d_name);
}

bool state_was_recorded(const struct state *state, const char *capture) {
    size_t size;
    AUTO_FREE char *ids = folder_read(state->fd, RECORDED_FILE, RECORDED_BYTES, &size);
    return ids && strstr(ids, capture);
}

/* Written in place, so that neither a crash nor a full disk empties it. */
void state_note_recorded(const struct state *state, const char *capture) {
    size_t size;
    AUTO_FREE char *earlier = folder_read(state->fd, RECORDED_FILE, RECORDED_BYTES, &size);
    AUTO_FREE char *ids =
        must_format("%s\n%.*s", capture, RECORDED_BYTES - CAPTURE_ID_SIZE, earlier ? earlier : "");
    folder_write(state->fd, RECORDED_FILE, 0, ids, strlen(ids));
}
