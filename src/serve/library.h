#pragma once

/* The profiles that a server shows. Any thread may call these. An entry never changes, and holds until
 * library_close. */

#include "serve/axis.h"
#include "store/profile.h"

#include <pthread.h>

struct entry {
    char id[24];
    size_t index;
    char *name;
    const char *path;
    struct profile *profile; /* only for its manifest, which has the warnings of the import */
    struct cluster *cluster;
    struct axis axis;
};

/* Where profiles come from that are opened when they are asked for. */
struct shelf {
    /* The folder of a whole profile, and its name for people; the caller frees both. It may take long: one
     * thread calls it, which is not the loop. The error's number is ENOENT if there is no such profile. `id`
     * is a client's text. */
    char *(*fetch)(void *context, const char *id, char **name_ret, struct error *err);
    /* Once for each fetch that succeeded, from any thread, when nothing reads that folder. May be NULL. */
    void (*put_back)(void *context, const char *id);
    void *context;
};

struct library {
    struct shelf shelf;
    const char *scratch;
    bool only_borrows; /* it closes no profile */
    pthread_mutex_t lock;
    LIST(struct entry *) entries;
};

void library_open(struct library *library, const char *scratch);
/* Takes over a whole profile, even if it fails. It takes NULL too, and then leaves the error as it is. */
const struct entry *library_add(struct library *library, struct profile *profile, struct error *err);
/* Both give NULL if there is none. */
const struct entry *library_at(struct library *library, size_t index);
const struct entry *library_find(struct library *library, const char *id);
/* Later requests do not find it open, and it is closed when the last one at work has ended. Call it once the
 * shelf no longer gives this id. Its files may be removed at once. */
void library_drop(struct library *library, const char *id);
void library_close(struct library *library);
