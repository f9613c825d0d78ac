#include "store/summary/summary.h"

#include "base/cleanup.h"
#include "base/cores.h"
#include "store/cursor.h"
#include "store/profile_internal.h"

#include <string.h>

static bool is_stored(const struct profile *profile, size_t process) {
    bool stored = profile->state == PROFILE_COMPLETE;
    const struct table_info *tables = profile->manifest.processes.items[process].tables;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < FIRST_ZOOM_TABLE; table++)
        stored &= tables[table].listed;
    return stored;
}

/* `names` may be NULL. */
static int load_or_derive(struct profile *profile, size_t process, const struct names *names,
                          struct summary *summary, struct error *err) {
    if (is_stored(profile, process)) {
        for (enum table_id table = FIRST_SUMMARY_TABLE; table < FIRST_ZOOM_TABLE; table++)
            if (cursor_load(profile, process, table, &summary->tables[table], err) < 0)
                return -1;
        return 0;
    }
    AUTO(names_free) struct names loaded = {0};
    if (!names && names_load(profile, process, &loaded, err) < 0)
        return -1;
    return summary_derive(profile, process, names ? names : &loaded, summary, err);
}

static int keep(struct profile *profile, size_t process, const struct names *names, struct error *err) {
    struct summary **kept = &profile->places[process].summary;
    if (*kept)
        return 0;
    AUTO(summary_free) struct summary summary = {0};
    if (load_or_derive(profile, process, names, &summary, err) < 0)
        return -1;
    *kept = must_calloc(1, sizeof **kept);
    **kept = summary;
    summary = (struct summary){0};
    return 0;
}

struct prefetch {
    struct profile *profile;
    size_t first;
};

/* One that fails does not stop the others. */
static int prefetch_one(void *context, size_t index, struct error *err) {
    const struct prefetch *work = context;
    keep(work->profile, work->first + index, NULL, err);
    return 0;
}

void summary_prefetch(struct profile *profile, struct process_range range) {
    struct error ignored;
    if (range.count < 2 || (!profile->database && database_open(&profile->database, &ignored) < 0))
        return;
    run_on_cores(SUMMARY_WORKERS, range.count, prefetch_one, &(struct prefetch){profile, range.first},
                 &ignored);
}

int summary_load_table(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                       struct error *err) {
    if (!profile->places[process].summary && is_stored(profile, process))
        return cursor_load(profile, process, table, rows, err);
    if (keep(profile, process, NULL, err) < 0)
        return -1;
    const struct row_list *kept = &profile->places[process].summary->tables[table];
    size_t row_size = schema[table].row_size;
    for (size_t i = 0; i < kept->count; i++)
        memcpy(row_list_append(rows, row_size), (const char *)kept->items + i * row_size, row_size);
    return 0;
}

int summary_get(struct profile *profile, size_t process, const struct names *names, struct summary *summary,
                struct error *err) {
    if (!is_stored(profile, process) && keep(profile, process, names, err) < 0)
        return -1;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < FIRST_ZOOM_TABLE; table++)
        if (summary_load_table(profile, process, table, &summary->tables[table], err) < 0)
            return -1;
    return 0;
}

void summary_free(struct summary *summary) {
    for (size_t table = 0; table < TABLE_COUNT; table++)
        free(summary->tables[table].items);
    *summary = (struct summary){0};
}
