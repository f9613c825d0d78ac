#include "fleet/storage/internal.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet/hub/capture_list.h"

#include <semaphore.h>
#include <string.h>

#define ROUND_INTERVAL_NS (60 * SECOND_NS)
#define RETRY_INTERVAL_NS (2 * SECOND_NS)
#define DAY_S 86400

struct janitor {
    struct storage *storage;
    sem_t wakes;
    pthread_t thread;
    bool is_running, has_recovered;
};

/* The record goes first: without it, what is left would be recovered as incomplete and not as damaged. */
static int remove_objects(struct storage *storage, const char *capture, struct error *err) {
    folder_names names = {0};
    int status = storage->backend->remove(storage->store, record_key(capture).text, err);
    if (status == 0)
        status = storage->backend->list(storage->store, capture, &names, err);
    for (size_t i = 0; status == 0 && i < names.count; i++)
        if (part_number_of(names.items[i].text))
            status = storage->backend->remove(
                storage->store, part_key(capture, part_number_of(names.items[i].text)).text, err);
    free(names.items);
    return status;
}

static int finish_removal(struct storage *storage, const char *capture, struct error *err) {
    library_drop(storage->fleet->library, capture);
    LOCK_CAPTURE(storage, capture, false);
    intake_forget(storage->intake, capture);
    cache_remove(storage->cache, capture);
    folder_remove(storage->state_fd, folder_path(INCOMING_FOLDER "/%s", capture).text);
    if (remove_objects(storage, capture, err) < 0)
        return -1;
    return catalogue_run(storage->fleet->catalogue, err, "DELETE FROM removals WHERE capture = ?", "s",
                         capture) < 0
               ? -1
               : 0;
}

static int expire(struct storage *storage, const char *capture, const char *reason, struct error *err) {
    struct fleet *fleet = storage->fleet;
    if (catalogue_begin(fleet->catalogue, err) < 0)
        return -1;
    bool failed = capture_list_remove(fleet, capture, err) < 0 || storage_remove(fleet, capture, err) < 0 ||
                  audit_write(fleet, NULL, "capture.expire",
                              json_pack("{ss ss}", "capture", capture, "reason", reason), err) < 0;
    return catalogue_end(fleet->catalogue, failed ? -1 : 0, err);
}

/* The newest is never too large: somebody has just waited for it. */
static int apply_retention(struct storage *storage, struct error *err) {
    const struct fleet_options *options = &storage->fleet->options;
    int64_t oldest_s = options->keep_days
                           ? clock_read_ns(CLOCK_REALTIME) / SECOND_NS - options->keep_days * DAY_S
                           : INT64_MIN;
    json_auto_t *expired =
        catalogue_rows(storage->fleet->catalogue, err,
                       "SELECT id, iif(published_s < ?1, 'keep-days', 'keep-bytes') AS reason FROM"
                       "  (SELECT id, published_s, bytes, sum(bytes) OVER (ORDER BY published_s DESC, rowid "
                       "DESC) AS with_newer"
                       "   FROM profiles) WHERE published_s < ?1 OR with_newer > max(?2, bytes)",
                       "II", oldest_s, options->keep_bytes ?: INT64_MAX);
    for (size_t i = 0; i < json_array_size(expired); i++) {
        const json_t *row = json_array_get(expired, i);
        if (expire(storage, text_in(row, "id"), text_in(row, "reason"), err) < 0)
            return -1;
    }
    return expired ? 0 : -1;
}

static int finish_removals(struct storage *storage, struct error *err) {
    json_auto_t *rows = catalogue_rows(storage->fleet->catalogue, err, "SELECT capture FROM removals", "");
    int status = rows ? 0 : -1;
    for (size_t i = 0; i < json_array_size(rows) && !storage->stopping; i++)
        status |= finish_removal(storage, text_in(json_array_get(rows, i), "capture"), err);
    return status;
}

static int recover_all(struct janitor *janitor, struct error *err) {
    struct storage *storage = janitor->storage;
    folder_names names = {0};
    int status = storage->backend->list(storage->store, NULL, &names, err);
    for (size_t i = 0; status == 0 && i < names.count && !storage->stopping; i++) {
        const char *capture = names.items[i].text;
        if (!capture_id_is_valid(capture) || recovery_run(storage, capture, err) == 0)
            continue;
        status = storage_failure_lasts(err) ? 0 : -1;
        if (status == 0)
            log_line("the stored capture %s cannot be recovered, and stays as it is: %s", capture,
                     err->message);
    }
    free(names.items);
    janitor->has_recovered = status == 0;
    return status;
}

/* A wake may come from within a change of the catalogue. This waits until that can be seen. */
static int await_changes(struct storage *storage, struct error *err) {
    struct catalogue *catalogue = storage->fleet->catalogue;
    return catalogue_begin(catalogue, err) < 0 ? -1 : catalogue_end(catalogue, 0, err);
}

static bool went_well(struct storage *storage, int status, const struct error *err) {
    if (status < 0 && !storage->stopping)
        storage_note_failure(storage, err);
    return status == 0;
}

static void *work(void *context) {
    struct janitor *janitor = context;
    struct storage *storage = janitor->storage;
    while (!storage->stopping) {
        struct error err;
        bool is_done = went_well(storage, await_changes(storage, &err), &err);
        is_done &= went_well(storage, apply_retention(storage, &err), &err);
        is_done &= went_well(storage, finish_removals(storage, &err), &err);
        cache_sweep(storage->cache);
        is_done &= janitor->has_recovered || went_well(storage, recover_all(janitor, &err), &err);
        struct timespec deadline =
            clock_to_timespec(clock_now_ns() + (is_done ? ROUND_INTERVAL_NS : RETRY_INTERVAL_NS));
        sem_clockwait(&janitor->wakes, CLOCK_MONOTONIC, &deadline);
        while (sem_trywait(&janitor->wakes) == 0)
            continue;
    }
    return NULL;
}

struct janitor *janitor_open(struct storage *storage) {
    struct janitor *janitor = must_calloc(1, sizeof *janitor);
    janitor->storage = storage;
    sem_init(&janitor->wakes, 0, 0);
    return janitor;
}

int janitor_start(struct janitor *janitor, struct error *err) {
    if ((errno = pthread_create(&janitor->thread, NULL, work, janitor)))
        return error_from_errno(err, "cannot start a thread");
    janitor->is_running = true;
    return 0;
}

void janitor_wake(struct janitor *janitor) {
    sem_post(&janitor->wakes);
}

void janitor_stop(struct janitor *janitor) {
    janitor_wake(janitor);
    if (janitor->is_running)
        pthread_join(janitor->thread, NULL);
}
