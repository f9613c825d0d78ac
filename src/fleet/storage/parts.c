/* A part's way from its announcement into the store. */

#include "fleet/storage/internal.h"

#include "base/units.h"

#include <fcntl.h>
#include <string.h>

/* As it came, unpacked, and in a store that may be on the same disk. */
#define COPIES_ON_DISK 3

struct folder_path part_incoming_path(const struct part *part) {
    return folder_path(INCOMING_FOLDER "/%s/%jd", part->capture, part->number);
}

struct folder_path part_key(const char *capture, int64_t number) {
    return folder_path("%s/part-%jd.tar", capture, number);
}

int64_t part_number_of(const char *name) {
    int64_t number = strtoll(name + strcspn(name, "123456789"), NULL, 10);
    return strcmp(part_key("", number).text + 1, name) == 0 ? number : 0;
}

int part_find(struct storage *storage, struct part *part, struct error *err) {
    json_auto_t *rows = catalogue_rows(
        storage->fleet->catalogue, err,
        "SELECT number, bytes, sha256, is_stored FROM parts WHERE capture = ? AND instance = ?", "ss",
        part->capture, part->instance);
    const json_t *row = json_array_get(rows, 0);
    part->number = integer_in(row, "number");
    part->bytes = integer_in(row, "bytes");
    part->is_stored = json_is_true(json_object_get(row, "is_stored"));
    snprintf(part->digest.text, sizeof part->digest.text, "%s", text_in(row, "sha256") ?: "");
    return rows ? 0 : -1;
}

bool storage_has_part(struct fleet *fleet, const char *capture, const char *instance) {
    struct part part = part_named(capture, instance);
    return part_find(fleet->storage, &part, &(struct error){0}) == 0 && part.is_stored;
}

struct part part_named(const char *capture, const char *instance) {
    struct part part = {0};
    snprintf(part.capture, sizeof part.capture, "%s", capture);
    snprintf(part.instance, sizeof part.instance, "%s", instance);
    return part;
}

static int refuse_size(struct error *err, const char *what, int64_t bytes, int64_t limit) {
    error_set(
        err,
        "the %s would take %s, and the server takes %s; record less, or raise the server's --max-%s-bytes",
        what, units_bytes(bytes).text, units_bytes(limit).text, what);
    err->number = EFBIG;
    return -1;
}

int part_announce(struct storage *storage, struct part *part, struct error *err) {
    struct catalogue *catalogue = storage->fleet->catalogue;
    if (part->bytes > storage->limits.part_bytes)
        return refuse_size(err, "part", part->bytes, storage->limits.part_bytes);
    json_auto_t *rows =
        catalogue_rows(catalogue, err,
                       "SELECT ifnull(sum(bytes), 0) AS bytes, ifnull(max(number), 0) + 1 AS number,"
                       "  (SELECT ifnull(sum(bytes), 0) FROM parts WHERE NOT is_stored) AS incoming_bytes "
                       "FROM parts WHERE capture = ? AND instance != ?",
                       "ss", part->capture, part->instance);
    if (!rows)
        return -1;
    const json_t *others = json_array_get(rows, 0);
    int64_t all_bytes = integer_in(others, "bytes") + part->bytes;
    if (all_bytes > storage->limits.capture_bytes)
        return refuse_size(err, "capture", all_bytes, storage->limits.capture_bytes);
    /* Those on their way count too, or together they could fill the disk with none of them whole. */
    if (storage_make_room(storage, COPIES_ON_DISK * (integer_in(others, "incoming_bytes") + part->bytes),
                          err) < 0)
        return -1;
    part->number = part->number ?: integer_in(others, "number");
    folder_remove(storage->state_fd, part_incoming_path(part).text);
    return catalogue_run(
               catalogue, err,
               "REPLACE INTO parts (capture, instance, number, bytes, sha256) VALUES (?, ?, ?, ?, ?)",
               "ssIIs", part->capture, part->instance, part->number, part->bytes, part->digest.text) < 0
               ? -1
               : 0;
}

int part_forget(struct storage *storage, const struct part *part, struct error *err) {
    folder_remove(storage->state_fd, part_incoming_path(part).text);
    return catalogue_run(storage->fleet->catalogue, err,
                         "DELETE FROM parts WHERE capture = ? AND instance = ? AND NOT is_stored", "ss",
                         part->capture, part->instance) < 0
               ? -1
               : 0;
}

static int check_and_put(struct storage *storage, const struct part *part, struct error *err) {
    AUTO_CLOSE int fd = folder_open(storage->state_fd, part_incoming_path(part).text, O_RDONLY);
    if (fd < 0)
        return error_from_errno(err, "cannot read the part that came in");
    /* Each piece was checked, but none was waited for on the disk. */
    if (digest_check_file(fd, part->bytes, part->digest.text, err) < 0 ||
        cache_unpack_part(storage->cache, part->capture, part->number, fd, err) < 0)
        return -1;
    return storage->backend->put(storage->store, part_key(part->capture, part->number).text, fd, part->bytes,
                                 err);
}

int part_store(struct storage *storage, const struct part *wanted, struct error *err) {
    LOCK_CAPTURE(storage, wanted->capture, true);
    struct part part = *wanted;
    if (part_find(storage, &part, err) < 0)
        return -1;
    if (!part.number || part.is_stored)
        return 0;
    if (check_and_put(storage, &part, err) == 0 &&
        catalogue_run(storage->fleet->catalogue, err,
                      "UPDATE parts SET is_stored = 1 WHERE capture = ? AND instance = ?", "ss", part.capture,
                      part.instance) >= 0) {
        folder_remove(storage->state_fd, part_incoming_path(&part).text);
        return 0;
    }
    if (err->number == EBADMSG)
        part_forget(storage, &part, &(struct error){0});
    else if (err->number == EILSEQ)
        folder_remove(storage->state_fd, part_incoming_path(&part).text);
    else
        storage_note_failure(storage, err);
    return -1;
}
