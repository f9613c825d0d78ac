#include "export/quote.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/* Returns how many bytes the character had. */
static size_t escape_character(FILE *out, const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 1 + (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    if (code > 0xffff)
        fprintf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    else
        fprintf(out, "\\u%04x", code);
    return length;
}

static bool is_plain(char byte) {
    return byte >= ' ' && byte <= '~';
}

void quote_json(FILE *out, const char *text) {
    putc_unlocked('"', out);
    while (*text) {
        const char *end = text;
        while (is_plain(*end) && *end != '"' && *end != '\\')
            end++;
        fwrite_unlocked(text, 1, end - text, out);
        if (is_plain(*end))
            fprintf(out, "\\%c", *end++);
        else if (*end)
            end += escape_character(out, end);
        text = end;
    }
    putc_unlocked('"', out);
}

/* From after the opening quote to after the closing one. */
static const char *copy_string(FILE *out, const char *at, const char *end) {
    putc_unlocked('"', out);
    while (at < end && *at != '"') {
        if (*at == '\\')
            putc_unlocked(*at++, out);
        if (is_plain(*at))
            putc_unlocked(*at++, out);
        else
            at += escape_character(out, at);
    }
    putc_unlocked('"', out);
    return at + 1;
}

void quote_json_value(FILE *out, const char *json, size_t size) {
    for (const char *at = json, *end = json + size; at < end;) {
        const char *word = at + (*at == '-'), *word_end = word;
        while (word_end < end && isalpha((unsigned char)*word_end))
            word_end++;
        if (word_end > word) {
            bool is_finite = tolower(*word) != 'i' && (word_end - word != 3 || tolower(*word) != 'n');
            fprintf(out, is_finite ? "%.*s" : "\"%.*s\"", (int)(word_end - at), at);
            at = word_end;
        } else if (*at == '"') {
            at = copy_string(out, at + 1, end);
        } else {
            putc_unlocked(is_plain(*at) ? *at : ' ', out);
            at++;
        }
    }
}

void quote_csv(FILE *out, const char *text, size_t size) {
    size_t first = 0;
    while (first < size && text[first] == ' ')
        first++;
    bool is_formula = first < size && strchr("=+-@\t\r\n", text[first]);
    /* In some locales a spreadsheet splits cells at semicolons or tabs. */
    bool needs_quotes = is_formula || !size;
    for (size_t i = 0; i < size && !needs_quotes; i++)
        needs_quotes = text[i] == '"' || text[i] == ',' || text[i] == ';' || (unsigned char)text[i] < ' ';
    fputs_unlocked(is_formula ? "\"'" : needs_quotes ? "\"" : "", out);
    for (const char *quote; (quote = memchr(text, '"', size)); size -= quote + 1 - text, text = quote + 1) {
        fwrite_unlocked(text, 1, quote + 1 - text, out);
        putc_unlocked('"', out);
    }
    fwrite_unlocked(text, 1, size, out);
    if (needs_quotes)
        putc_unlocked('"', out);
}
