#include "serve/library.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/profile_internal.h"

#include <stdlib.h>
#include <string.h>

void library_open(struct library *library, const char *scratch) {
    *library = (struct library){.scratch = scratch, .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* A profile in the scratch folder goes by the files that it was made of. */
static char *find_name(const struct library *library, const struct profile *profile) {
    if (strncmp(profile->path, library->scratch, strlen(library->scratch)) != 0) {
        AUTO_FREE char *path = realpath(profile->path, NULL);
        return text_valid_utf8(basename(path ?: profile->path));
    }
    AUTO(intern_free) struct intern_table files = {0};
    LIST_EACH (process, &profile->manifest.processes)
        if (process->origin_file)
            intern_add(&files, process->origin_file, strlen(process->origin_file), NULL);
    if (!files.keys.count)
        return must_strdup("recording");
    const char *first = basename((const char *)intern_key(&files, 1));
    return files.keys.count == 1 ? must_strdup(first)
                                 : must_format("%s and %zu more", first, files.keys.count - 1);
}

const struct entry *library_add(struct library *library, struct profile *profile, struct error *err) {
    struct cluster *cluster = profile ? cluster_build(profile, err) : NULL;
    if (!cluster) {
        profile_close(library->only_borrows ? NULL : profile);
        return NULL;
    }
    struct entry *entry = must_calloc(1, sizeof *entry);
    *entry = (struct entry){.name = find_name(library, profile),
                            .path = profile->path,
                            .profile = profile,
                            .cluster = cluster,
                            .axis = axis_find(&profile->manifest, cluster)};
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
        cluster_free((*entry)->cluster);
        profile_close(library->only_borrows ? NULL : (*entry)->profile);
        axis_free(&(*entry)->axis);
        free((*entry)->name);
        free(*entry);
    }
    free(library->entries.items);
}
