#include "import/json/raw_path.h"

#include "base/memory.h"
#include "import/json/scan.h"

#include <ctype.h>
#include <string.h>

/* No path has the first of these, and few have the rest. */
#define NOT_IN_PATH "<>:\"|?*;=,'"

static bool is_name_byte(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-' || (unsigned char)c >= 0x80;
}

/* Any other escape, as in "\\", "\u00e9" or "\r\n", shows a writer that escapes. */
static bool all_begin_names(const char *backslash, const char *end) {
    for (; backslash; backslash = memchr(backslash + 1, '\\', end - backslash - 1))
        if (end - backslash < 3 || !json_is_one_of(backslash[1], "bfnrt") ||
            !(is_name_byte(backslash[2]) || backslash[2] == '.'))
            return false;
    return true;
}

/* Its size with the dot, or 0. */
static size_t extension_at(const char *at, const char *end) {
    static const char *const known[] = {".py",  ".pyc", ".pyd", ".pyw", ".pyx", ".cu",   ".cuh", ".c", ".cc",
                                        ".cpp", ".h",   ".hpp", ".dll", ".exe", ".json", ".gz",  ".pt"};
    for (size_t i = 0; *at == '.' && i < COUNT_OF(known); i++) {
        size_t size = strlen(known[i]);
        if (size <= (size_t)(end - at) && strncasecmp(at, known[i], size) == 0 &&
            (at + size == end || !(is_name_byte(at[size]) || at[size] == '.')))
            return size;
    }
    return 0;
}

struct shape {
    bool has_file, has_line, has_space;
    bool has_newline, has_tab, has_rare_escape; /* if it were text */
};

static struct shape shape_of(const char *at, const char *end) {
    struct shape shape = {0};
    for (; at < end && !json_is_one_of(*at, NOT_IN_PATH); at++) {
        const char *after = at + extension_at(at, end);
        if (after > at) {
            shape.has_file = after == end || *after != '\\';
            shape.has_line = end - after > 1 && json_is_one_of(*after, "(:") && json_is_digit(after[1]);
            break;
        }
        shape.has_space |= *at == ' ';
        shape.has_newline |= *at == '\\' && at[1] == 'n';
        shape.has_tab |= *at == '\\' && at[1] == 't';
        shape.has_rare_escape |= *at == '\\' && at[1] != 'n' && at[1] != 't';
    }
    return shape;
}

/* The letter before a path such as the "\temp" of "C:\temp", or NUL. */
static char drive_before(const char *start, const char *path) {
    bool is_drive = path - start >= 2 && path[-1] == ':' && json_is_one_of(*path, "\\/") &&
                    isalpha((unsigned char)path[-2]) && (path - start == 2 || !is_name_byte(path[-3]));
    return (char)(is_drive ? path[-2] : '\0');
}

static bool lies_in_path(const char *start, const char *backslash, const char *end) {
    const char *path = backslash;
    while (path > start && !json_is_one_of(path[-1], NOT_IN_PATH))
        path--;
    struct shape shape = shape_of(path, end);
    bool is_unlike_lines = shape.has_tab || shape.has_rare_escape;
    if (!is_unlike_lines && !shape.has_newline)
        return false;
    char drive = drive_before(start, path);
    if (drive)
        return shape.has_file || (json_is_one_of(drive, "CD") && path - start == 2 && !shape.has_space);
    if (!shape.has_file || (path > start && path[-1] != ';'))
        return false;
    if (shape.has_line)
        return is_unlike_lines || !(shape.has_space || isupper((unsigned char)*path));
    return !shape.has_space && (shape.has_rare_escape || (shape.has_newline && shape.has_tab));
}

bool raw_path_is(const char *at, const char *end, bool is_expected) {
    const char *backslash = memchr(at, '\\', end - at);
    return backslash && all_begin_names(backslash, end) && (is_expected || lies_in_path(at, backslash, end));
}

struct json_text raw_path_find(const char *at, const char *end, bool is_expected) {
    if (!memchr(at, '\\', end - at))
        return (struct json_text){0};
    for (const char *quote; (quote = memchr(at, '"', end - at));) {
        at = json_scan_value(quote, 0);
        if (raw_path_is(quote + 1, at - 1, is_expected))
            return (struct json_text){quote + 1, at - quote - 2};
    }
    return (struct json_text){0};
}
