#include "watch/shelf.h"

#include "base/cleanup.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#define NOTE_KIND "gputap-incident"
#define MAX_NOTE_BYTES 65536

/* The note goes last. */
static const char *const own_entries[] = {INCIDENT_CAPTURE, INCIDENT_CAPTURE UNFINISHED_SUFFIX,
                                          INCIDENT_BEFORE, INCIDENT_BEFORE UNFINISHED_SUFFIX, INCIDENT_NOTE};

int shelf_open(struct shelf *shelf, const char *path, int64_t max_bytes, struct error *err) {
    *shelf = (struct shelf){path, -1, max_bytes};
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        shelf->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shelf->fd < 0 || faccessat(shelf->fd, ".", W_OK, AT_EACCESS) < 0)
        return error_set(err, "cannot use %s: %s; name a folder where you can write with -o", path,
                         strerror(errno));
    if (flock(shelf->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, "another gputap writes to %s; name another folder with -o", path);
    return 0;
}

static bool is_incident(const struct shelf *shelf, const char *name) {
    size_t size;
    AUTO_CLOSE int fd = folder_open(shelf->fd, name, O_RDONLY | O_DIRECTORY);
    AUTO_FREE char *text = fd < 0 ? NULL : folder_read(fd, INCIDENT_NOTE, MAX_NOTE_BYTES, &size);
    json_auto_t *note = text ? json_loads(text, 0, NULL) : NULL;
    const char *kind, *own_name;
    return note && json_unpack(note, "{ss ss}", "kind", &kind, "name", &own_name) == 0 &&
           strcmp(kind, NOTE_KIND) == 0 && strcmp(own_name, name) == 0;
}

static int64_t count_bytes(const struct shelf *shelf, const char *name) {
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(own_entries); i++) {
        AUTO_FREE char *path = must_format("%s/%s/%s", shelf->path, name, own_entries[i]);
        bytes += MAX(folder_total_bytes(path), 0);
    }
    return bytes;
}

void shelf_remove(const char *incident_path) {
    AUTO_CLOSE int fd = open(incident_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (size_t i = 0; fd >= 0 && i < COUNT_OF(own_entries); i++)
        folder_remove(fd, own_entries[i]);
    rmdir(incident_path);
}

char *shelf_remove_oldest(const struct shelf *shelf, int64_t *room_ret) {
    folder_names names = {0};
    folder_list(shelf->fd, ".", &names);
    const char *oldest = NULL;
    int64_t bytes = 0;
    LIST_EACH (name, &names)
        if (is_incident(shelf, name->text)) {
            bytes += count_bytes(shelf, name->text);
            oldest = !oldest || strcmp(name->text, oldest) < 0 ? name->text : oldest;
        }
    char *removed = oldest && bytes > shelf->max_bytes / 2 ? must_format("%s/%s", shelf->path, oldest) : NULL;
    if (removed)
        shelf_remove(removed);
    if (removed && is_incident(shelf, oldest)) {
        free(removed);
        removed = NULL;
    }
    free(names.items);
    /* The job may need the disk too, as for a checkpoint. */
    struct statvfs disk = {0};
    fstatvfs(shelf->fd, &disk);
    *room_ret = MIN(shelf->max_bytes - bytes, (int64_t)(disk.f_bavail * disk.f_frsize) / 2);
    return removed;
}

char *shelf_add(const struct shelf *shelf, const char *trigger, json_t *note, struct error *err) {
    char time_text[32];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time_text, sizeof time_text, "%Y%m%dT%H%M%SZ", gmtime_r(&now.tv_sec, &(struct tm){0}));
    struct folder_path name = folder_path("%s-%s", time_text, trigger);
    int made = mkdirat(shelf->fd, name.text, 0777);
    for (int copy = 2; made < 0 && errno == EEXIST; copy++)
        made = mkdirat(shelf->fd, (name = folder_path("%s-%s-%d", time_text, trigger, copy)).text, 0777);
    json_object_update_new(note, json_pack("{ss ss}", "kind", NOTE_KIND, "name", name.text));
    AUTO_FREE char *text = json_dumps(note, JSON_INDENT(2) | JSON_SORT_KEYS);
    char *path = must_format("%s/%s", shelf->path, name.text);
    if (made == 0 && folder_write(shelf->fd, folder_path("%s/" INCIDENT_NOTE, name.text).text, O_TRUNC, text,
                                  strlen(text)) == 0)
        return path;
    error_from_errno(err, "cannot write to %s", shelf->path);
    if (made == 0)
        shelf_remove(path);
    free(path);
    return NULL;
}
