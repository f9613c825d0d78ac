#include "store/copy.h"

#include "store/cursor.h"
#include "store/profile_internal.h"

#include <string.h>

static int copy_table(struct profile *profile, size_t process, enum table_id table,
                      struct spool_stream *stream, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, table, CURSOR_ANY_ORDER);
    bool ids_hold = true;
    for (const void *row; ids_hold && (row = cursor_next(cursor));) {
        const struct name_row *text = row;
        if (table_holds_texts(table))
            ids_hold = spool_append_text(stream, table, text->text) == text->id;
        else
            spool_add_row(stream, table, row);
    }
    if (cursor_close(cursor, err) < 0)
        return -1;
    if (ids_hold)
        return 0;
    error_set(err, "its %s are not numbered in order; " FIX_DAMAGE, schema[table].name);
    return profile_error(profile, err);
}

static void add_host(struct manifest *manifest, struct host_info *host) {
    LIST_EACH (known, &manifest->hosts)
        if (known->name && host->name && strcmp(known->name, host->name) == 0)
            return;
    *LIST_APPEND(&manifest->hosts) = *host;
    host->name = NULL;
}

int copy_profile(struct profile *profile, struct spool *spool, struct manifest *manifest, struct error *err) {
    for (size_t i = 0; i < profile->manifest.processes.count; i++) {
        struct spool_stream *stream = spool_open_stream(spool, manifest->processes.count, err);
        if (!stream)
            return -1;
        struct process_info *copy = LIST_APPEND(&manifest->processes);
        for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++)
            if (copy_table(profile, i, table, stream, err) < 0)
                return -1;
        *copy = profile->manifest.processes.items[i];
        profile->manifest.processes.items[i] = (struct process_info){0};
        memset(copy->tables, 0, sizeof copy->tables);
        if (spool_close_import(stream, err) < 0)
            return -1;
    }
    manifest->cut_short |= !profile_capture_ended(profile);
    LIST_EACH (host, &profile->manifest.hosts)
        add_host(manifest, host);
    LIST_EACH (warning, &profile->manifest.warnings)
        *LIST_APPEND(&manifest->warnings) = must_strdup(*warning);
    return 0;
}
