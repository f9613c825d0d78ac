#include "observe/metrics/dcgm_text.h"

#include "base/text.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* DCGM's blank of each type, and the three errors that follow it. */
static bool is_blank(double value) {
    return !isfinite(value) || (value >= 0x7ffffff0 && value <= 0x7ffffff3) ||
           (value >= 0x1p47 && value <= 0x1p47 + 3) || value >= 0x1.ffffp62;
}

static bool copy_text(char *into, size_t room, const char *text, size_t size) {
    if (size < room)
        *(char *)mempcpy(into, text, size) = '\0';
    return size < room;
}

static bool is_word(const char *text, size_t size, const char *word) {
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

/* Reads NAME="VALUE" and the comma after it. Returns what follows; NULL if it is no label, or one of a MIG
 * instance. */
static const char *read_label(const char *name, struct dcgm_value *value) {
    size_t name_size = strspn(name, NAME_CHARACTERS);
    if (!name_size || strncmp(name + name_size, "=\"", 2) != 0)
        return NULL;
    const char *text = name + name_size + 2, *end = text;
    for (; *end != '"'; end++) {
        end += *end == '\\';
        if (!*end || *end == '\n')
            return NULL;
    }
    if (is_word(name, name_size, "GPU_I_ID") && end > text)
        return NULL;
    bool is_uuid = is_word(name, name_size, "UUID") || is_word(name, name_size, "uuid");
    if (is_uuid && !copy_text(value->uuid, sizeof value->uuid, text, end - text))
        return NULL;
    return end + 1 + strspn(end + 1, ", ");
}

/* NAME{LABELS} VALUE, and perhaps a time. */
static bool read_line(const char *line, struct dcgm_value *value) {
    size_t name_size = strspn(line, NAME_CHARACTERS);
    if (!text_starts_with(line, "DCGM_") || line[name_size] != '{' ||
        !copy_text(value->field, sizeof value->field, line, name_size))
        return false;
    const char *at = line + name_size + 1;
    while (at && *at != '}')
        at = read_label(at, value);
    if (!at || !*value->uuid)
        return false;
    at += 1 + strspn(at + 1, " \t");
    size_t size = strcspn(at, " \t\r\n");
    char number[64], *end;
    /* A last line without its end may have been cut short. */
    if (!size || !at[size] || !copy_text(number, sizeof number, at, size))
        return false;
    value->value = strtod(number, &end);
    return !*end && !is_blank(value->value);
}

size_t dcgm_text_parse(const char *text, dcgm_visitor *visit, void *context) {
    size_t count = 0;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        struct dcgm_value value = {0};
        if (read_line(line, &value)) {
            visit(&value, context);
            count++;
        }
    }
    return count;
}
