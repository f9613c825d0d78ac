#include "store/profile_internal.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <string.h>

int profile_error(const struct profile *profile, struct error *err) {
    return error_set(err, "cannot open %s: %s", profile->path, err->message);
}

struct profile *profile_open_folder(int dir_fd, const char *path, struct error *err) {
    struct profile *profile = must_calloc(1, sizeof *profile);
    profile->path = must_strdup(path);
    profile->dir_fd = dir_fd;
    if (manifest_load(dir_fd, &profile->manifest, &profile->state, err) < 0) {
        profile_error(profile, err);
        profile_close(profile);
        return NULL;
    }
    profile->places = must_calloc(profile->manifest.processes.count, sizeof *profile->places);
    return profile;
}

int profile_find_rows(struct profile *profile, size_t process, bool *damaged_ret, struct error *err) {
    for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++) {
        struct table_place *place = &profile->places[process].tables[table];
        while (folder_file_size(profile->dir_fd, folder_part_path(process, table, place->parts).text) >= 0)
            place->parts++;
        struct segments segments = {.dir_fd = profile->dir_fd, .process = process, .table = table};
        if (!table_holds_texts(table) && (segments_find(&segments, damaged_ret, err) < 0 ||
                                          sorter_index_build(&place->spooled, &segments, err) < 0))
            return -1;
        *damaged_ret |= segments.first_row > 0 && !place->parts;
    }
    return 0;
}

/* A report reads only summaries, so it is the sizes that show a profile that was copied in part. */
static int find_parts(struct profile *profile, size_t process, enum table_id table, struct error *err) {
    const struct table_info *info = &profile->manifest.processes.items[process].tables[table];
    int64_t bytes = 0;
    for (int64_t part = 0; part < info->parts; part++) {
        struct folder_path path = folder_part_path(process, table, part);
        int64_t size = folder_file_size(profile->dir_fd, path.text);
        if (size < 0)
            return folder_error(err, path.text);
        bytes += size;
        profile->places[process].tables[table].parts++;
    }
    if (bytes != info->bytes)
        return error_set(err, "%s/process=%zu is damaged: it holds %jd bytes instead of %jd; " FIX_DAMAGE,
                         schema[table].name, process, (intmax_t)bytes, (intmax_t)info->bytes);
    return 0;
}

int profile_find_parts(struct profile *profile, struct error *err) {
    for (size_t process = 0; process < profile->manifest.processes.count; process++)
        for (enum table_id table = 0; table < TABLE_COUNT; table++)
            if (find_parts(profile, process, table, err) < 0)
                return profile_error(profile, err);
    return 0;
}

/* Fails with ENODATA if the folder is there but has no manifest. */
static int open_if_profile(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (folder_file_size(fd, MANIFEST_FILE) >= 0 || errno != ENOENT)
        return take_fd(&fd);
    errno = ENODATA;
    return -1;
}

bool profile_is_at(const char *path) {
    AUTO_FREE char *unfinished = folder_unfinished_path(path);
    AUTO_CLOSE int fd = open_if_profile(path);
    return fd >= 0 || access(unfinished, F_OK) == 0;
}

static struct profile *find_profile(const char *path, struct error *err) {
    int fd = open_if_profile(path), number = errno;
    if (fd >= 0)
        return profile_open_folder(fd, path, err);
    AUTO_FREE char *unfinished = folder_unfinished_path(path);
    fd = open_if_profile(unfinished);
    if (fd >= 0)
        return profile_open_folder(fd, unfinished, err);
    if (errno == ENODATA)
        error_set(err, "cannot open %s: its recorder ended before it recorded anything; record again", path);
    else if (number == ENODATA || number == ENOTDIR)
        error_set(err,
                  "cannot open %s: a profile is a folder that holds %s, and this is not; name a folder that "
                  "`gputap record` wrote",
                  path, MANIFEST_FILE);
    else
        error_set(err, "cannot open %s: %s; name a folder that `gputap record` wrote and that you may read",
                  path, strerror(number));
    err->number = number;
    return NULL;
}

struct profile *profile_open(const char *path, struct error *err) {
    struct profile *profile = find_profile(path, err);
    if (!profile)
        return NULL;
    if ((profile->state == PROFILE_COMPLETE ? profile_find_parts(profile, err)
                                            : profile_recover(profile, err)) == 0)
        return profile;
    profile_close(profile);
    return NULL;
}

const struct manifest *profile_manifest(const struct profile *profile) {
    return &profile->manifest;
}

bool profile_capture_ended(const struct profile *profile) {
    return profile->state != PROFILE_RECORDING && !profile->manifest.cut_short;
}

bool profile_is_whole(const struct profile *profile) {
    return profile->state == PROFILE_COMPLETE;
}

void profile_warn(struct profile *profile, char *text) {
    size_t count = profile->manifest.warnings.count;
    if (count && strcmp(profile->manifest.warnings.items[count - 1], text) == 0)
        free(text);
    else
        *LIST_APPEND(&profile->manifest.warnings) = text;
}

void profile_stop_when(struct profile *profile, bool (*should_stop)(const void *context),
                       const void *context) {
    profile->should_stop = should_stop;
    profile->stop_context = context;
}

void profile_close(struct profile *profile) {
    if (!profile)
        return;
    for (size_t process = 0; profile->places && process < profile->manifest.processes.count; process++) {
        struct process_places *places = &profile->places[process];
        for (size_t table = 0; table < TABLE_COUNT; table++)
            free(places->tables[table].spooled.blocks.items);
        if (places->summary)
            summary_free(places->summary);
        free(places->summary);
    }
    if (profile->database)
        duckdb_close(&profile->database);
    manifest_free(&profile->manifest);
    close(profile->dir_fd);
    free(profile->places);
    free(profile->path);
    free(profile);
}
