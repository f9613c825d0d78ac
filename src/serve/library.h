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

struct library {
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
void library_close(struct library *library);
