#include "import/json/scan.h"

#include <ctype.h>
#include <string.h>

const char *json_scan_escape(const char *at) {
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return NULL;
    return at + 6;
}

const char *json_scan_character(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    unsigned lead = bytes[0];
    if (lead < 0xc2 || lead > 0xf4)
        return NULL;
    /* These bounds keep out overlong forms, surrogates, and what lies past U+10FFFF. */
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return NULL;
    int length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    for (int i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return NULL;
    return at + length;
}

static inline const char *scan_string(const char *start) {
    for (const char *at = start + 1; at;) {
        __m128i bytes = json_load(at);
        /* As signed bytes, those of UTF-8 sequences are below the space too. */
        __m128i odd = _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '));
        unsigned stops = _mm_movemask_epi8(json_match(bytes, '"') | json_match(bytes, '\\') | odd);
        if (!stops) {
            at += sizeof bytes;
            continue;
        }
        at += __builtin_ctz(stops);
        if (*at == '"')
            return at - start - 1 <= JSON_MAX_STRING_BYTES ? at + 1 : NULL;
        at = *at == '\\' ? json_scan_escape(at) : json_scan_character(at);
    }
    return NULL;
}

const char *json_scan_string(const char *at) {
    return *at == '"' ? scan_string(at) : NULL;
}

static inline const char *scan_digits(const char *at) {
    if (!json_is_digit(*at))
        return NULL;
    while (json_is_digit(*++at)) {
    }
    return at;
}

const char *json_scan_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : scan_digits(at);
    if (at && *at == '.')
        at = scan_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = scan_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static inline const char *scan_word(const char *at, const char *word) {
    return memcmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static const char *scan_container(const char *at, int depth_left);

static inline const char *scan_value(const char *at, int depth_left) {
    if (*at == '"')
        return scan_string(at);
    if (*at <= '9')
        return json_scan_number(at);
    if (*at == '{' || *at == '[')
        return depth_left > 0 ? scan_container(at, depth_left - 1) : NULL;
    return *at == 't' ? scan_word(at, "true") : *at == 'f' ? scan_word(at, "false") : scan_word(at, "null");
}

static const char *scan_container(const char *at, int depth_left) {
    char closer = *at == '{' ? '}' : ']';
    at = json_skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = json_skip_space(at + 1)) {
        if (closer == '}') {
            at = *at == '"' ? scan_string(at) : NULL;
            at = at ? json_skip_space(at) : NULL;
            if (!at || *at != ':')
                return NULL;
            at = json_skip_space(at + 1);
        }
        at = scan_value(at, depth_left);
        if (!at)
            return NULL;
        at = json_skip_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

const char *json_scan_value(const char *at, int depth_left) {
    return scan_value(at, depth_left);
}

size_t json_count_lines(const char *at, size_t size) {
    size_t count = 0;
    const char *end = at + size;
    for (; end - at >= 1024; at += 1024) {
        __m128i tally = _mm_setzero_si128();
#pragma GCC unroll 8
        for (int i = 0; i < 1024; i += 16)
            tally = _mm_sub_epi8(tally, json_match(json_load(at + i), '\n'));
        __m128i halves = _mm_sad_epu8(tally, _mm_setzero_si128());
        count += halves[0] + halves[1];
    }
    for (; at < end; at++)
        count += *at == '\n';
    return count;
}
