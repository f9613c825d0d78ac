#include "store/source_lines.h"

#include "base/cleanup.h"
#include "store/cursor.h"

#include <string.h>

int excerpt_load(struct excerpt *excerpt, struct profile *profile, size_t process,
                 const struct code_line *code, int context, struct error *err) {
    *excerpt = (struct excerpt){0};
    if (!code->file || !process_has_events(&profile_manifest(profile)->processes.items[process], "code"))
        return 0;
    AUTO(names_free) struct names names = {0};
    if (names_load(profile, process, &names, err) < 0)
        return -1;
    int count = 2 * context + 1, first = context + 1;
    AUTO_FREE const char **texts = must_calloc(count, sizeof *texts);
    struct cursor *cursor = cursor_open(profile, process, TABLE_SOURCE_LINES, CURSOR_ANY_ORDER);
    for (const struct source_line_row *row; (row = cursor_next(cursor));) {
        int64_t place = (int64_t)row->line - code->line + context;
        if (place < 0 || place >= count || strcmp(names_text(&names, row->file), code->file) != 0)
            continue;
        texts[place] = names_text_or_null(&names, row->text) ?: "";
        excerpt->is_newer |= row->is_newer != 0;
    }
    while (first && texts[first - 1])
        first--;
    excerpt->first_line = (int64_t)code->line - context + first;
    for (int place = first; texts[context] && place < count && texts[place]; place++)
        *LIST_APPEND(&excerpt->lines) = must_strdup(texts[place]);
    return cursor_close(cursor, err);
}

void excerpt_free(struct excerpt *excerpt) {
    LIST_EACH (line, &excerpt->lines)
        free(*line);
    free(excerpt->lines.items);
}
