#include "store/names.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/cursor.h"
#include "store/profile_internal.h"

#include <string.h>

#define MAX_NAMES_BYTES (256 << 20)

static int compare_ids(const void *left, const void *right) {
    return compare_numbers(((const struct name_row *)left)->id, ((const struct name_row *)right)->id);
}

static int load_spooled(struct profile *profile, size_t process, struct names *names, struct error *err) {
    struct folder_path path = segments_names_path(process);
    size_t size;
    AUTO_FREE char *texts = folder_read(profile->dir_fd, path.text, MAX_NAMES_BYTES, &size);
    if (!texts && errno == ENOENT)
        return 0;
    if (!texts) {
        folder_error(err, path.text);
        return profile_error(profile, err);
    }
    /* A last text without its NUL is torn. */
    for (const char *text = texts, *end; (end = memchr(text, '\0', texts + size - text)); text = end + 1) {
        struct name_row name = {names->rows.count + 1, text_valid_utf8(text)};
        *LIST_APPEND(&names->rows) = name;
    }
    return 0;
}

int names_load(struct profile *profile, size_t process, struct names *names, struct error *err) {
    if (profile->state != PROFILE_COMPLETE && !profile->places[process].tables[TABLE_NAMES].parts)
        return load_spooled(profile, process, names, err);
    struct cursor *cursor = cursor_open(profile, process, TABLE_NAMES, CURSOR_ANY_ORDER);
    size_t bytes = 0;
    for (const struct name_row *row; bytes <= MAX_NAMES_BYTES && (row = cursor_next(cursor));) {
        *LIST_APPEND(&names->rows) = (struct name_row){row->id, text_valid_utf8(row->text)};
        bytes += sizeof *row + strlen(row->text);
    }
    if (cursor_close(cursor, err) < 0)
        return -1;
    if (bytes > MAX_NAMES_BYTES) {
        error_set(err, "its names unpack to more than %d MiB; " FIX_DAMAGE, MAX_NAMES_BYTES >> 20);
        return profile_error(profile, err);
    }
    rows_sort(names->rows.items, names->rows.count, sizeof *names->rows.items, compare_ids);
    return 0;
}

const char *names_text(const struct names *names, uint32_t id) {
    struct name_row key = {.id = id};
    const struct name_row *row =
        names->rows.count ? bsearch(&key, names->rows.items, names->rows.count, sizeof key, compare_ids)
                          : NULL;
    return row ? row->text : "(unknown)";
}

void names_free(struct names *names) {
    LIST_EACH (row, &names->rows)
        free(row->text);
    free(names->rows.items);
    *names = (struct names){0};
}
