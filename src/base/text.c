#include "base/text.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the character at `text`, or 0 if it is not valid UTF-8. */
static size_t decode(const char *text, uint32_t *code_ret) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_ret = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *code_ret = code;
    return length;
}

/* Beside C0 and C1: the line separators, and the marks that reorder what follows them. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static char *repair(const char *text, bool spell_controls) {
    text = text ? text : "";
    char *copy = must_resize(NULL, strlen(text) + 1, 4), *end = copy;
    while (*text) {
        uint32_t code;
        size_t length = decode(text, &code);
        if (!length)
            end = stpcpy(end, REPLACEMENT);
        else if (!spell_controls || !is_control(code))
            end = mempcpy(end, text, length);
        else if (code == '\n' || code == '\t')
            end = stpcpy(end, code == '\n' ? "\\n" : "\\t");
        else
            end += sprintf(end, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
        text += length ? length : 1;
    }
    *end = '\0';
    return must_resize(copy, end - copy + 1, 1);
}

char *text_valid_utf8(const char *text) {
    return repair(text, false);
}

char *text_printable(const char *text) {
    return repair(text, true);
}

static locale_t utf8_locale;

static void load_utf8_locale(void) {
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Steps over one character and returns its columns. */
static int take_character(const char **text) {
    uint32_t code;
    size_t length = decode(*text, &code);
    *text += length ? length : 1;
    if (length <= 1)
        return 1;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)code);
    uselocale(previous);
    return width < 0 ? 1 : width;
}

int text_width(const char *text) {
    int width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

const char *text_advance(const char *text, int width) {
    for (const char *next = text; *next && (width -= take_character(&next)) >= 0;)
        text = next;
    return text;
}

char *text_fit(const char *text, int width, enum text_cut cut) {
    AUTO_FREE char *whole = text_printable(text);
    int remaining = text_width(whole);
    if (remaining <= width)
        return must_strdup(whole);
    if (width < 1)
        return must_strdup("");
    int head_width = cut == TEXT_CUT_END ? width - 1 : cut == TEXT_CUT_MIDDLE ? width / 2 : 0;
    const char *tail = whole;
    while (remaining > width - 1 - head_width)
        remaining -= take_character(&tail);
    return must_format("%.*s…%s", (int)(text_advance(whole, head_width) - whole), whole, tail);
}
