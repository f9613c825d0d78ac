#include "fleet/storage/internal.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

/* So that the catalogue can still be written, if only to delete. */
#define SPARE_BYTES (8 << 20)

const char storage_tables[] =
    /* One row per node that began to send its part. */
    "CREATE TABLE parts (capture TEXT NOT NULL, instance TEXT NOT NULL, number INTEGER NOT NULL,"
    "  bytes INTEGER NOT NULL, sha256 TEXT NOT NULL, is_stored INTEGER NOT NULL DEFAULT 0,"
    "  PRIMARY KEY (capture, instance)) WITHOUT ROWID;"
    "CREATE INDEX incoming_parts ON parts (bytes) WHERE NOT is_stored;"
    /* One row per visible profile. */
    "CREATE TABLE profiles (id TEXT PRIMARY KEY, published_s INTEGER NOT NULL, bytes INTEGER NOT NULL,"
    "  record_json TEXT NOT NULL);"
    /* One row per capture that is hidden, and may still have objects. */
    "CREATE TABLE removals (capture TEXT PRIMARY KEY) WITHOUT ROWID;";

static const struct backend *const backends[] = {&s3_backend, &folder_backend};

const struct metric received_metric = {"gputap_received_bytes_total", "Bytes of parts that agents sent.",
                                       NULL};
static const struct metric stored_bytes = {"gputap_stored_bytes", "Bytes of the published profiles.", NULL};
static const struct metric profiles = {"gputap_stored_profiles", "Published profiles.", NULL};
static const struct metric cached_bytes = {"gputap_cache_bytes", "Disk space of the unpacked profiles.",
                                           NULL};
static const struct metric failures = {"gputap_storage_failures_total",
                                       "Failures of the store or the disk that are tried again.", NULL};

pthread_rwlock_t *capture_lock(struct storage *storage, const char *capture, bool is_shared) {
    pthread_rwlock_t *lock =
        &storage->capture_locks[hash_bytes(capture, strlen(capture)) % COUNT_OF(storage->capture_locks)];
    (is_shared ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(lock);
    return lock;
}

void capture_unlock(pthread_rwlock_t **lock) {
    pthread_rwlock_unlock(*lock);
}

json_t *storage_row(struct storage *storage, const char *sql, const char *key, struct error *err) {
    json_auto_t *rows = catalogue_rows(storage->fleet->catalogue, err, sql, key ? "s" : "", key);
    if (rows && !json_array_size(rows)) {
        error_set(err, "it was deleted, or never stored");
        err->number = ENOENT;
    }
    return json_incref(json_array_get(rows, 0));
}

int storage_make_room(struct storage *storage, int64_t bytes, struct error *err) {
    struct statvfs disk;
    do {
        if (fstatvfs(storage->state_fd, &disk) < 0 ||
            (uint64_t)(bytes + SPARE_BYTES) / disk.f_frsize < disk.f_bavail)
            return 0;
    } while (cache_evict(storage->cache));
    error_set(err, "the server's disk has no room for %s more in %s; free some, or delete captures",
              units_bytes(bytes).text, storage->fleet->options.state);
    err->number = ENOSPC;
    return -1;
}

bool storage_failure_lasts(const struct error *err) {
    return err->number == EBADMSG || err->number == ENOENT || err->number == EFBIG;
}

void storage_note_failure(struct storage *storage, const struct error *err) {
    static _Thread_local struct error last;
    metric_add(storage->fleet, &failures, NULL, 1);
    if (strcmp(last.message, err->message) == 0)
        return;
    last = *err;
    log_line("storage will try again: %s", err->message);
}

/* An upload that a restart cut short has nobody to finish it. A part may be finished by its agent. */
static int remove_leftovers(struct storage *storage, struct error *err) {
    json_auto_t *uploads = catalogue_rows(
        storage->fleet->catalogue, err,
        "SELECT capture FROM parts WHERE instance = ? AND capture NOT IN (SELECT id FROM profiles)", "s",
        UPLOAD_INSTANCE);
    for (size_t i = 0; i < json_array_size(uploads); i++) {
        const char *capture = text_in(json_array_get(uploads, i), "capture");
        if ((storage_yield_to_record(storage->fleet, capture, err)
                 ?: storage_remove(storage->fleet, capture, err)) < 0)
            storage_note_failure(storage, err);
    }
    folder_names names = {0};
    folder_list(storage->state_fd, INCOMING_FOLDER, &names);
    LIST_EACH (name, &names) {
        json_auto_t *row =
            storage_row(storage, "SELECT 1 FROM parts WHERE capture = ? AND NOT is_stored", name->text, err);
        if (!row && err->number == ENOENT)
            folder_remove(storage->state_fd, folder_path(INCOMING_FOLDER "/%s", name->text).text);
    }
    free(names.items);
    return uploads ? 0 : -1;
}

int storage_open(struct fleet *fleet, struct error *err) {
    const struct fleet_options *options = &fleet->options;
    struct storage *storage = fleet->storage = must_calloc(1, sizeof *storage);
    storage->fleet = fleet;
    storage->limits = (struct storage_limits){
        .cache_bytes = options->limits.cache_bytes ?: INT64_C(10) << 30,
        .part_bytes = options->limits.part_bytes ?: INT64_C(16) << 30,
        .capture_bytes = options->limits.capture_bytes ?: INT64_C(256) << 30,
        .agent_bytes_per_second = options->limits.agent_bytes_per_second ?: 100 << 20,
    };
    for (size_t i = 0; i < COUNT_OF(storage->capture_locks); i++)
        pthread_rwlock_init(&storage->capture_locks[i], NULL);
    for (size_t i = 0; !storage->backend; i++)
        if (text_starts_with(options->data, backends[i]->scheme))
            storage->backend = backends[i];
    storage->cache = cache_open(storage);
    storage->intake = intake_open(storage);
    storage->janitor = janitor_open(storage);
    storage->state_fd = open(options->state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (storage->state_fd < 0)
        error_from_errno(err, "cannot open %s", options->state);
    else
        storage->store = storage->backend->open(options->data, &storage->stopping, err);
    if (!storage->store || remove_leftovers(storage, err) < 0) {
        storage_close(fleet);
        return -1;
    }
    metric_add(fleet, &failures, NULL, 0);
    metric_add(fleet, &received_metric, NULL, 0);
    fleet->library->shelf = profiles_shelf(storage);
    return 0;
}

int storage_start(struct fleet *fleet, struct error *err) {
    if (intake_start(fleet->storage->intake, err) == 0 && janitor_start(fleet->storage->janitor, err) == 0)
        return 0;
    storage_stop(fleet);
    return -1;
}

void storage_stop(struct fleet *fleet) {
    fleet->storage->stopping = true;
    janitor_stop(fleet->storage->janitor);
    intake_stop(fleet->storage->intake);
}

void storage_close(struct fleet *fleet) {
    struct storage *storage = fleet->storage;
    fleet->library->shelf = (struct shelf){0};
    if (storage->store)
        storage->backend->close(storage->store);
    free(storage->janitor);
    free(storage->intake);
    cache_close(storage->cache);
    cleanup_close(&storage->state_fd);
    free(storage);
    fleet->storage = NULL;
}

json_t *storage_totals(struct storage *storage, struct error *err) {
    return storage_row(
        storage, "SELECT count(*) AS profile_count, ifnull(sum(bytes), 0) AS bytes FROM profiles", NULL, err);
}

void storage_measure(struct fleet *fleet) {
    json_auto_t *totals = storage_totals(fleet->storage, &(struct error){0});
    if (totals) {
        metric_set(fleet, &stored_bytes, NULL, (double)integer_in(totals, "bytes"));
        metric_set(fleet, &profiles, NULL, (double)integer_in(totals, "profile_count"));
    }
    metric_set(fleet, &cached_bytes, NULL, (double)cache_bytes(fleet->storage->cache));
}
