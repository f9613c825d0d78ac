#pragma once

/* Text from a job or a file may hold any bytes. Each function here that returns text returns a copy,
 * which the caller frees, and takes NULL as the empty text. */

#include <stdbool.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool text_ends_with(const char *text, const char *end) {
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

/* Each byte that is no part of valid UTF-8 becomes U+FFFD. */
char *text_valid_utf8(const char *text);
/* Valid UTF-8 on one line that cannot steer a terminal: controls are spelled out, as in \x1b. */
char *text_printable(const char *text);

/* The columns that printable text takes on a terminal. */
int text_width(const char *text);

enum text_cut { TEXT_CUT_END, TEXT_CUT_MIDDLE, TEXT_CUT_START };

/* Printable text of at most `width` columns, with "…" where something was cut. */
char *text_fit(const char *text, int width, enum text_cut cut);
/* The end of the longest start of printable text that fits `width` columns. */
const char *text_advance(const char *text, int width);
