#include "store/names.h"

#include "base/text.h"
#include "store/cursor.h"
#include "store/profile_internal.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TEXTS_BYTES (256 << 20)

static int compare_ids(const void *left, const void *right) {
    return compare_numbers(((const struct name_row *)left)->id, ((const struct name_row *)right)->id);
}

int names_load(struct profile *profile, size_t process, struct names *names, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_NAMES, CURSOR_ANY_ORDER);
    size_t bytes = 0;
    for (const struct name_row *row; bytes <= MAX_TEXTS_BYTES && (row = cursor_next(cursor));) {
        *LIST_APPEND(&names->rows) = (struct name_row){row->id, text_valid_utf8(row->text)};
        bytes += sizeof *row + strlen(row->text);
    }
    if (cursor_close(cursor, err) < 0)
        return -1;
    if (bytes > MAX_TEXTS_BYTES) {
        error_set(err, "its names take more than %d MiB; use a shorter capture or trace",
                  MAX_TEXTS_BYTES >> 20);
        return profile_error(profile, err);
    }
    rows_sort(names->rows.items, names->rows.count, sizeof *names->rows.items, compare_ids);
    return 0;
}

const char *names_text(const struct names *names, uint32_t id) {
    if (id - 1 < names->rows.count && names->rows.items[id - 1].id == id)
        return names->rows.items[id - 1].text;
    struct name_row key = {.id = id};
    const struct name_row *row =
        names->rows.count ? bsearch(&key, names->rows.items, names->rows.count, sizeof key, compare_ids)
                          : NULL;
    return row ? row->text : "(unknown)";
}

const char *names_text_or_null(const struct names *names, uint32_t id) {
    return id ? names_text(names, id) : NULL;
}

void names_free(struct names *names) {
    LIST_EACH (row, &names->rows)
        free(row->text);
    free(names->rows.items);
    *names = (struct names){0};
}
