/* Gives back a capture that the store has and the catalogue does not. */

#include "fleet/storage/internal.h"

#include "base/file.h"
#include "store/manifest_file.h"

#include <fcntl.h>
#include <string.h>

#define MAX_RECORD_BYTES (32 << 20)
#define MAX_PART_BYTES (INT64_C(1) << 40)

/* Parts that were acknowledged, and never published. */
static int recover_parts(struct storage *storage, const char *capture, struct error *err) {
    folder_names names = {0};
    int status = storage->backend->list(storage->store, capture, &names, err);
    json_t *parts = json_array();
    json_auto_t *record = json_pack(
        "{ss ss s[s] so}", "name", "recovered capture", "kind", "capture", "warnings",
        "the server lost its catalogue during this capture, so nodes may be missing", "parts", parts);
    LIST_EACH (name, &names)
        if (part_number_of(name->text))
            json_array_append_new(parts, json_pack("{sI}", "number", part_number_of(name->text)));
    free(names.items);
    if (status < 0 || !json_array_size(parts))
        return status;
    /* Fetching tells their sizes, so an earlier try must not spare it. */
    cache_remove(storage->cache, capture);
    AUTO(manifest_free) struct manifest manifest = {0};
    if (profiles_seal(storage, capture, record, &manifest, err) < 0)
        return -1;
    return profiles_list(storage, capture, record, &manifest, NULL, err);
}

static bool is_record(const json_t *record) {
    const json_t *parts = json_object_get(record, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if ((uint64_t)integer_in(json_array_get(parts, i), "bytes") > MAX_PART_BYTES)
            return false;
    return json_array_size(parts) && integer_in(record, "published_s") > 0 &&
           (uint64_t)integer_in(record, "process_count") <= MAX_MANIFEST_PROCESSES;
}

int recovery_run(struct storage *storage, const char *capture, struct error *err) {
    LOCK_CAPTURE(storage, capture, false);
    json_auto_t *known =
        storage_row(storage,
                    "SELECT 1 FROM profiles WHERE id = ?1 UNION ALL SELECT 1 FROM removals"
                    "  WHERE capture = ?1 UNION ALL SELECT 1 FROM parts WHERE capture = ?1 LIMIT 1",
                    capture, err);
    if (known || err->number != ENOENT)
        return known ? 0 : -1;
    AUTO_CLOSE int fd = cache_scratch_file(storage->cache, err);
    if (fd < 0)
        return -1;
    if (storage->backend->get(storage->store, record_key(capture).text, fd, err) < 0)
        return err->number == ENOENT ? recover_parts(storage, capture, err) : -1;
    AUTO_FREE char *text =
        file_read(AT_FDCWD, folder_path("/proc/self/fd/%d", fd).text, MAX_RECORD_BYTES, NULL);
    if (!text)
        return error_from_errno(err, "cannot read %s", record_key(capture).text);
    json_auto_t *record = json_loads(text, 0, NULL);
    if (!is_record(record)) {
        error_set(err, "its " RECORD_FILE " is damaged; remove that, and restart the server");
        err->number = EBADMSG;
        return -1;
    }
    /* Enough for the history. The parts are fetched when somebody opens it. */
    AUTO(manifest_free) struct manifest outline = {0};
    while ((int64_t)outline.processes.count < integer_in(record, "process_count"))
        (void)LIST_APPEND(&outline.processes);
    record_add_warnings(record, &outline);
    return profiles_list(storage, capture, record, &outline, NULL, err);
}

int storage_yield_to_record(struct fleet *fleet, const char *capture, struct error *err) {
    folder_names names = {0};
    int status = fleet->storage->backend->list(fleet->storage->store, capture, &names, err);
    bool has_record = false;
    LIST_EACH (name, &names)
        has_record |= strcmp(name->text, RECORD_FILE) == 0;
    free(names.items);
    if (status < 0 || !has_record)
        return status;
    return catalogue_run(fleet->catalogue, err, "DELETE FROM parts WHERE capture = ?", "s", capture) < 0 ? -1
                                                                                                         : 1;
}
