#pragma once

/* Storage, as its own files see it.
 *
 * What must last is in the store: CAPTURE/part-N.tar for each node, and CAPTURE/record.json once they are
 * published. The catalogue has a row for each object from before it is put until after it is removed, so
 * objects without one are those of a catalogue that was lost. The state folder holds parts that are on their
 * way, and the cache. */

#include "fleet/fleet.h"
#include "fleet/order.h"
#include "fleet/storage/backend.h"
#include "fleet/storage/digest.h"
#include "fleet/storage/storage.h"

#define RECORD_FILE "record.json"
#define MAX_PART_FILES 262144
#define MAX_PART_MANIFEST_BYTES (32 << 20)
/* Stands for the node of an uploaded trace's one part. */
#define UPLOAD_INSTANCE ""

struct storage {
    struct fleet *fleet;
    struct storage_limits limits;
    const struct backend *backend;
    void *store;
    int state_fd;
    atomic_bool stopping;
    pthread_rwlock_t capture_locks[256];
    struct cache *cache;
    struct intake *intake;
    struct janitor *janitor;
};

static inline int64_t integer_in(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* NULL if there is none. */
static inline const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* storage.c */

extern const struct metric received_metric;

/* A capture's parts are stored side by side. All else has its files and objects to itself. */
pthread_rwlock_t *capture_lock(struct storage *storage, const char *capture, bool is_shared);
void capture_unlock(pthread_rwlock_t **lock);
#define LOCK_CAPTURE(storage, capture, is_shared)                         \
    __attribute__((unused)) AUTO(capture_unlock) pthread_rwlock_t *lock = \
        capture_lock(storage, capture, is_shared)

/* The first row of a query with one text for its ?. With none it fails with ENOENT. */
json_t *storage_row(struct storage *storage, const char *sql, const char *key, struct error *err);
/* Fails with ENOSPC unless the state folder's disk has that much to spare, if need be out of the cache. */
int storage_make_room(struct storage *storage, int64_t bytes, struct error *err);
/* {profile_count, bytes} */
json_t *storage_totals(struct storage *storage, struct error *err);
/* Whether trying again is of no use. */
bool storage_failure_lasts(const struct error *err);
/* Counts and logs a failure that will be tried again. */
void storage_note_failure(struct storage *storage, const struct error *err);

/* parts.c */

struct part {
    char capture[CAPTURE_ID_SIZE], instance[256];
    int64_t number, bytes; /* the number is 0 if it was never announced */
    struct digest digest;
    bool is_stored;
};

struct part part_named(const char *capture, const char *instance);
/* Fills in the rest from its capture and instance. */
int part_find(struct storage *storage, struct part *part, struct error *err);
/* Announces it, or other bytes for it. It fails with EFBIG past a limit, and with ENOSPC. */
int part_announce(struct storage *storage, struct part *part, struct error *err);
int part_forget(struct storage *storage, const struct part *part, struct error *err);
struct folder_path part_incoming_path(const struct part *part);
struct folder_path part_key(const char *capture, int64_t number);
/* Of an object's name; 0 if that is no part's. */
int64_t part_number_of(const char *name);
/* Checks the file that has come in, and makes it durable. If the bytes are not those announced it fails with
 * EILSEQ, and if they are no profile with EBADMSG: then they are dropped. Any other failure may pass. */
int part_store(struct storage *storage, const struct part *wanted, struct error *err);

/* intake.c: the threads that call part_store, so that no request waits for the store. */

struct intake *intake_open(struct storage *storage);
int intake_start(struct intake *intake, struct error *err);
void intake_add(struct intake *intake, const struct part *part);
/* 1 while the part waits or is being stored, -1 once after that has failed, and otherwise 0. */
int intake_ask(struct intake *intake, const struct part *part, struct error *err);
/* Drops a capture's parts that wait or have failed. NULL is every capture. */
void intake_forget(struct intake *intake, const char *capture);
void intake_stop(struct intake *intake);

/* cache.c: profiles as folders. Nothing in it is trusted after a restart, so nothing waits for the disk. */

struct cache *cache_open(struct storage *storage);
/* These three need the capture's lock. */
int cache_unpack_part(struct cache *cache, const char *capture, int64_t number, int fd, struct error *err);
/* The profile's folder, which stays until cache_release; the caller frees the text. If it must be built,
 * parts in the record get their `bytes`. `manifest` is empty or NULL. */
char *cache_hold(struct cache *cache, const char *capture, json_t *record, struct manifest *manifest,
                 struct error *err);
void cache_remove(struct cache *cache, const char *capture);
void cache_release(struct cache *cache, const char *capture);
/* Evicts the profile that has been out of use for longest. False if there is none. */
bool cache_evict(struct cache *cache);
/* An empty file that is gone once it is closed. */
int cache_scratch_file(struct cache *cache, struct error *err);
/* Deletes what was set aside, and the caches of earlier runs. */
void cache_sweep(struct cache *cache);
int64_t cache_bytes(struct cache *cache);
void cache_close(struct cache *cache);

/* profiles.c */

struct folder_path record_key(const char *capture);
/* It fails with ENOENT unless the capture is published. */
json_t *record_find(struct storage *storage, const char *capture, struct error *err);
int64_t record_bytes(const json_t *record);
void record_add_warnings(const json_t *record, struct manifest *manifest);
/* These two need the capture's lock. The first builds the profile, completes its record, and stores that. The
 * second makes it visible, and adds it to the history. A NULL caller is the server itself. */
int profiles_seal(struct storage *storage, const char *capture, json_t *record, struct manifest *manifest,
                  struct error *err);
int profiles_list(struct storage *storage, const char *capture, const json_t *record,
                  const struct manifest *manifest, const struct caller *caller, struct error *err);
struct shelf profiles_shelf(struct storage *storage);

/* recovery.c */

/* Does nothing if the catalogue knows the capture. */
int recovery_run(struct storage *storage, const char *capture, struct error *err);

/* janitor.c: a thread for removal, retention and recovery. */

struct janitor *janitor_open(struct storage *storage);
int janitor_start(struct janitor *janitor, struct error *err);
void janitor_wake(struct janitor *janitor);
void janitor_stop(struct janitor *janitor);
