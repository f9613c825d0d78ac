/* cache/RUN/CAPTURE is a profile, and cache/RUN/CAPTURE.parts/N a part that waits to be joined. Whatever else
 * lies in cache/ is to be swept. */

#include "fleet/storage/internal.h"

#include "base/clock.h"
#include "base/cores.h"
#include "fleet/storage/archive.h"
#include "store/join.h"
#include "store/manifest_file.h"

#include <fcntl.h>
#include <string.h>

#define MAX_FETCHES_AT_ONCE 16
/* A block for its folder, and the rest of its own last one. */
#define OVERHEAD_BYTES_PER_FILE 6144

struct cached {
    char capture[CAPTURE_ID_SIZE];
    int64_t bytes, used_ns;
    int holders;
};

struct cache {
    struct storage *storage;
    struct folder_path run;
    atomic_uint serial;
    pthread_mutex_t lock;
    LIST(struct cached) profiles;
    int64_t bytes;
};

struct cache *cache_open(struct storage *storage) {
    struct cache *cache = must_calloc(1, sizeof *cache);
    *cache = (struct cache){storage, folder_path(CACHE_FOLDER "/%jx", clock_read_ns(CLOCK_REALTIME)),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

void cache_close(struct cache *cache) {
    free(cache->profiles.items);
    free(cache);
}

static struct folder_path path_of(const struct cache *cache, const char *capture, const char *ending) {
    return folder_path("%s/%s%s", cache->run.text, capture, ending);
}

static struct folder_path part_path(const struct cache *cache, const char *capture, int64_t number) {
    return path_of(cache, capture, folder_path(".parts/%jd", number).text);
}

static char *whole_path(const struct cache *cache, struct folder_path path) {
    return must_format("%s/%s", cache->storage->fleet->options.state, path.text);
}

/* Deleting takes seconds for a thousand ranks. Gives where it now lies. */
static struct folder_path set_aside(struct cache *cache, struct folder_path path) {
    struct folder_path aside = folder_path("%s-%u", cache->run.text, cache->serial++);
    if (folder_move(cache->storage->state_fd, path.text, aside.text) < 0)
        folder_remove(cache->storage->state_fd, path.text);
    return aside;
}

void cache_sweep(struct cache *cache) {
    folder_names names = {0};
    folder_list(cache->storage->state_fd, CACHE_FOLDER, &names);
    LIST_EACH (name, &names) {
        struct folder_path path = folder_path(CACHE_FOLDER "/%s", name->text);
        if (strcmp(path.text, cache->run.text) != 0 && !cache->storage->stopping)
            folder_remove(cache->storage->state_fd, path.text);
    }
    free(names.items);
}

int cache_scratch_file(struct cache *cache, struct error *err) {
    int fd = folder_open_nameless(cache->storage->state_fd,
                                  folder_path("%s/%u", cache->run.text, cache->serial++).text);
    return fd < 0 ? error_from_errno(err, "cannot write to %s", cache->storage->fleet->options.state) : fd;
}

int cache_unpack_part(struct cache *cache, const char *capture, int64_t number, int fd, struct error *err) {
    int state_fd = cache->storage->state_fd;
    struct folder_path place = part_path(cache, capture, number);
    AUTO_FREE char *path = whole_path(cache, place);
    folder_remove(state_fd, place.text);
    if (folder_make(state_fd, place.text) < 0)
        return error_from_errno(err, "cannot create %s", path);
    if (archive_unpack(fd, path, (struct archive_limits){MAX_PART_FILES, MAX_PART_MANIFEST_BYTES}, err) == 0)
        return 0;
    folder_remove(state_fd, place.text);
    if (err->number == ENOSPC)
        cache_evict(cache);
    return -1;
}

static int fetch_part(struct cache *cache, const char *capture, json_t *part, struct error *err) {
    struct storage *storage = cache->storage;
    int64_t number = integer_in(part, "number");
    if (faccessat(storage->state_fd, part_path(cache, capture, number).text, F_OK, 0) == 0)
        return 0;
    struct folder_path key = part_key(capture, number);
    AUTO_CLOSE int fd = cache_scratch_file(cache, err);
    if (fd < 0 || storage_make_room(storage, 2 * integer_in(part, "bytes"), err) < 0 ||
        storage->backend->get(storage->store, key.text, fd, err) < 0)
        return -1;
    int64_t bytes = lseek(fd, 0, SEEK_END);
    const char *digest = text_in(part, "sha256");
    if (digest && digest_check_file(fd, bytes, digest, err) < 0) {
        error_set(err, "%s has changed in the store; restore it from a backup, or delete the capture",
                  key.text);
        err->number = EBADMSG;
        return -1;
    }
    json_object_set_new(part, "bytes", json_integer(bytes));
    return cache_unpack_part(cache, capture, number, fd, err);
}

struct fetching {
    struct cache *cache;
    const char *capture;
    const json_t *parts;
};

static int fetch_one(void *context, size_t index, struct error *err) {
    const struct fetching *work = context;
    return fetch_part(work->cache, work->capture, json_array_get(work->parts, index), err);
}

static int join_parts(struct cache *cache, const char *capture, const json_t *record,
                      struct manifest *manifest, struct error *err) {
    const json_t *parts = json_object_get(record, "parts");
    size_t count = json_array_size(parts);
    AUTO_FREE struct join_part *inputs = must_calloc(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        const json_t *part = json_array_get(parts, i);
        inputs[i] =
            (struct join_part){whole_path(cache, part_path(cache, capture, integer_in(part, "number"))),
                               text_in(part, "instance")};
    }
    record_add_warnings(record, manifest);
    AUTO_FREE char *path = whole_path(cache, path_of(cache, capture, ""));
    int status = join_profiles(inputs, count, path, manifest, err);
    for (size_t i = 0; i < count; i++)
        free((char *)inputs[i].path);
    if (status < 0)
        set_aside(cache, path_of(cache, capture, ""));
    set_aside(cache, path_of(cache, capture, ".parts"));
    janitor_wake(cache->storage->janitor);
    return status;
}

/* These two need the cache's lock. */
static struct cached *find(struct cache *cache, const char *capture) {
    LIST_EACH (profile, &cache->profiles)
        if (strcmp(profile->capture, capture) == 0)
            return profile;
    return NULL;
}

static struct folder_path take_out(struct cache *cache, struct cached *profile) {
    struct folder_path aside = set_aside(cache, path_of(cache, profile->capture, ""));
    cache->bytes -= profile->bytes;
    *profile = cache->profiles.items[--cache->profiles.count];
    return aside;
}

static void forget(struct cache *cache, const char *capture) {
    pthread_mutex_lock(&cache->lock);
    struct cached *profile = find(cache, capture);
    if (profile)
        take_out(cache, profile);
    pthread_mutex_unlock(&cache->lock);
}

bool cache_evict(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    struct cached *oldest = NULL;
    LIST_EACH (profile, &cache->profiles)
        if (!profile->holders && (!oldest || profile->used_ns < oldest->used_ns))
            oldest = profile;
    struct folder_path aside = oldest ? take_out(cache, oldest) : (struct folder_path){0};
    pthread_mutex_unlock(&cache->lock);
    if (oldest)
        folder_remove(cache->storage->state_fd, aside.text);
    return oldest != NULL;
}

int64_t cache_bytes(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    int64_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}

static bool count_holders(struct cache *cache, const char *capture, int change) {
    pthread_mutex_lock(&cache->lock);
    struct cached *profile = find(cache, capture);
    if (profile) {
        profile->holders += change;
        profile->used_ns = clock_now_ns();
    }
    pthread_mutex_unlock(&cache->lock);
    return profile != NULL;
}

static int build(struct cache *cache, const char *capture, json_t *record, struct manifest *manifest,
                 struct error *err) {
    struct cached profile = {.holders = 1};
    struct fetching work = {cache, capture, json_object_get(record, "parts")};
    if (run_on_cores(MAX_FETCHES_AT_ONCE, json_array_size(work.parts), fetch_one, &work, err) < 0 ||
        join_parts(cache, capture, record, manifest, err) < 0)
        return -1;
    snprintf(profile.capture, sizeof profile.capture, "%s", capture);
    profile.bytes = record_bytes(record) + archive_file_count(manifest) * OVERHEAD_BYTES_PER_FILE;
    pthread_mutex_lock(&cache->lock);
    *LIST_APPEND(&cache->profiles) = profile;
    cache->bytes += profile.bytes;
    pthread_mutex_unlock(&cache->lock);
    while (cache_bytes(cache) > cache->storage->limits.cache_bytes && cache_evict(cache))
        continue;
    return 0;
}

char *cache_hold(struct cache *cache, const char *capture, json_t *record, struct manifest *manifest,
                 struct error *err) {
    struct folder_path path = path_of(cache, capture, "");
    AUTO(manifest_free) struct manifest unwanted = {0};
    /* Whoever is short of room may well have emptied the cache by hand. */
    if (faccessat(cache->storage->state_fd, path.text, F_OK, 0) < 0)
        forget(cache, capture);
    if (!count_holders(cache, capture, 1))
        return build(cache, capture, record, manifest ?: &unwanted, err) < 0 ? NULL : whole_path(cache, path);
    AUTO_CLOSE int fd = folder_open(cache->storage->state_fd, path.text, O_RDONLY | O_DIRECTORY);
    if (!manifest || manifest_load(fd, manifest, &(enum profile_state){0}, err) == 0)
        return whole_path(cache, path);
    cache_release(cache, capture);
    return NULL;
}

void cache_release(struct cache *cache, const char *capture) {
    count_holders(cache, capture, -1);
}

void cache_remove(struct cache *cache, const char *capture) {
    forget(cache, capture);
    set_aside(cache, path_of(cache, capture, ".parts"));
}
