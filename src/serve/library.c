#include "serve/library.h"

#include "base/text.h"
#include "store/profile_internal.h"

#include <stdlib.h>
#include <string.h>

void library_open(struct library *library, const char *scratch) {
    *library = (struct library){.scratch = scratch, .lock = PTHREAD_MUTEX_INITIALIZER};
}

const struct entry *library_add(struct library *library, struct profile *profile, const char *name) {
    struct entry *entry = must_calloc(1, sizeof *entry);
    *entry = (struct entry){.name = text_valid_utf8(name),
                            .path = profile->path,
                            .profile = profile,
                            .axis = axis_find(profile_manifest(profile))};
    pthread_mutex_lock(&library->lock);
    entry->index = library->entries.count;
    snprintf(entry->id, sizeof entry->id, "%zu", entry->index);
    *LIST_APPEND(&library->entries) = entry;
    pthread_mutex_unlock(&library->lock);
    return entry;
}

const struct entry *library_at(struct library *library, size_t index) {
    pthread_mutex_lock(&library->lock);
    const struct entry *entry = index < library->entries.count ? library->entries.items[index] : NULL;
    pthread_mutex_unlock(&library->lock);
    return entry;
}

const struct entry *library_find(struct library *library, const char *id) {
    const struct entry *entry = library_at(library, strtoull(id, NULL, 10));
    return entry && strcmp(entry->id, id) == 0 ? entry : NULL;
}

void library_close(struct library *library) {
    LIST_EACH (entry, &library->entries) {
        profile_close((*entry)->profile);
        axis_free(&(*entry)->axis);
        free((*entry)->name);
        free(*entry);
    }
    free(library->entries.items);
}
