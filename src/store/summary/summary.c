#include "store/summary/summary.h"

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/profile_internal.h"

#include <string.h>

static bool is_stored(const struct profile *profile, size_t process) {
    bool stored = profile->state == PROFILE_COMPLETE;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < TABLE_COUNT; table++)
        stored &= profile->manifest.processes.items[process].tables[table].listed;
    return stored;
}

/* `names` may be NULL. */
static int derive_once(struct profile *profile, size_t process, const struct names *names,
                       struct error *err) {
    struct summary **derived = &profile->places[process].derived;
    if (*derived)
        return 0;
    AUTO(names_free) struct names loaded = {0};
    AUTO(summary_free) struct summary summary = {0};
    if ((!names && names_load(profile, process, &loaded, err) < 0) ||
        summary_derive(profile, process, names ? names : &loaded, &summary, err) < 0)
        return -1;
    *derived = must_calloc(1, sizeof **derived);
    **derived = summary;
    summary = (struct summary){0};
    return 0;
}

int summary_load_table(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                       struct error *err) {
    if (is_stored(profile, process))
        return cursor_load(profile, process, table, rows, err);
    if (derive_once(profile, process, NULL, err) < 0)
        return -1;
    const struct row_list *kept = &profile->places[process].derived->tables[table];
    size_t row_size = schema[table].row_size;
    for (size_t i = 0; i < kept->count; i++)
        memcpy(row_list_append(rows, row_size), (const char *)kept->items + i * row_size, row_size);
    return 0;
}

int summary_get(struct profile *profile, size_t process, const struct names *names, struct summary *summary,
                struct error *err) {
    if (!is_stored(profile, process) && derive_once(profile, process, names, err) < 0)
        return -1;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < TABLE_COUNT; table++)
        if (summary_load_table(profile, process, table, &summary->tables[table], err) < 0)
            return -1;
    return 0;
}

void summary_free(struct summary *summary) {
    for (size_t table = 0; table < TABLE_COUNT; table++)
        free(summary->tables[table].items);
    *summary = (struct summary){0};
}
