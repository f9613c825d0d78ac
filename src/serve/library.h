#pragma once

/* The profiles that a server shows. Any thread may call these. An entry never changes. It holds until
 * library_close, or, in a library with a shelf, for as long as someone has a hold on it. */

#include "serve/axis.h"
#include "serve/caller.h"
#include "store/profile.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_FETCHED_PROFILES 8

struct entry {
    char *id, *name;
    const char *path;
    struct profile *profile; /* only for its manifest, which has the warnings of the import */
    struct cluster *cluster;
    struct axis axis;
    struct library *library;
    atomic_size_t holds;
    atomic_bool is_dropped; /* whoever keeps it between requests should let go */
};

/* Where profiles come from that are opened when they are asked for. */
struct shelf {
    /* The folder of a whole profile, and its name for people; the caller frees both. It may take long: one
     * thread calls it, which is not the loop. The error's number is ENOENT if there is no such profile. `id`
     * is a client's text. */
    char *(*fetch)(void *context, const char *id, char **name_ret, struct error *err);
    /* Once for each fetch that succeeded, from any thread, when nothing reads that folder. May be NULL. */
    void (*put_back)(void *context, const char *id);
    /* Stores a copy of an uploaded profile, and gives its id, which the caller frees. From any thread. */
    char *(*keep)(void *context, const char *folder, const char *name, const struct caller *caller,
                  struct error *err);
    void *context;
};

struct library {
    struct shelf shelf;
    const char *scratch;
    bool only_borrows; /* it closes no profile */
    pthread_mutex_t lock;
    LIST(struct entry *) entries; /* with a shelf, the one that was asked for last is last */
    const char *id_being_fetched; /* NULL again if it is dropped meanwhile */
    struct event *on_drop;        /* may be NULL */
};

void library_open(struct library *library, const char *scratch);
/* Takes over a whole profile, even if it fails. It takes NULL too, and then leaves the error as it is. */
const struct entry *library_add(struct library *library, struct profile *profile, struct error *err);
/* For a library without a shelf. NULL if there is none. */
const struct entry *library_at(struct library *library, size_t index);
/* It holds the lock, so `visit` must be quick. */
void library_visit(struct library *library, void (*visit)(const struct entry *entry, void *context),
                   void *context);
/* Takes a hold on an open profile, or gives NULL. */
const struct entry *library_find(struct library *library, const char *id);
/* The same, but opens it from the shelf if need be, which may drop another. For one thread only. */
const struct entry *library_fetch(struct library *library, const char *id, struct error *err);
/* One more hold, for someone who has one. */
const struct entry *entry_hold(const struct entry *entry);
/* It takes NULL too. */
void entry_release(const struct entry *held);
/* Later requests do not find it open, and it is closed when the last one at work has ended. Call it once the
 * shelf no longer gives this id. Its files may be removed at once. */
void library_drop(struct library *library, const char *id);
/* Drops them all, and leaves an empty library. */
void library_close(struct library *library);
