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

/* Each of these moves past what it takes, or else to about where that turns invalid. */
static inline bool take_string(const char **position) {
    const char *start = *position;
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
        *position = at + (*at == '"');
        if (*at == '"')
            return at - start - 1 <= JSON_MAX_STRING_BYTES;
        at = *at == '\\' ? json_scan_escape(at) : json_scan_character(at);
    }
    return false;
}

static inline bool take_byte(const char **at, char c) {
    bool is_there = **at == c;
    *at += is_there;
    return is_there;
}

static inline bool take_digits(const char **at) {
    const char *start = *at;
    while (json_is_digit(**at))
        ++*at;
    return *at > start;
}

static inline bool take_number(const char **at) {
    take_byte(at, '-');
    if ((!take_byte(at, '0') && !take_digits(at)) || (take_byte(at, '.') && !take_digits(at)))
        return false;
    if (!take_byte(at, 'e') && !take_byte(at, 'E'))
        return true;
    *at += **at == '+' || **at == '-';
    return take_digits(at);
}

static inline bool take_word(const char **at, const char *word) {
    while (*word && take_byte(at, *word))
        word++;
    return !*word;
}

static bool take_container(const char **position, int depth_left);

static inline __attribute__((always_inline)) bool take_value(const char **at, int depth_left) {
    char first = **at;
    if (first == '"')
        return take_string(at);
    if (first <= '9')
        return take_number(at);
    if (first != '{' && first != '[')
        return take_word(at, first == 't' ? "true" : first == 'f' ? "false" : "null");
    /* A copy, so that the caller's position can stay in a register. */
    const char *inner = *at;
    bool is_valid = depth_left > 0 && take_container(&inner, depth_left - 1);
    *at = inner;
    return is_valid;
}

static inline bool take_mark(const char **at, char mark) {
    *at = json_skip_space(*at);
    if (!take_byte(at, mark))
        return false;
    *at = json_skip_space(*at);
    return true;
}

static bool take_container(const char **position, int depth_left) {
    char closer = **position == '{' ? '}' : ']';
    const char *at = json_skip_space(*position + 1);
    bool is_valid = true;
    if (*at != closer)
        do
            is_valid = (closer == ']' || (*at == '"' && take_string(&at) && take_mark(&at, ':'))) &&
                       take_value(&at, depth_left);
        while (is_valid && take_mark(&at, ','));
    is_valid = is_valid && take_byte(&at, closer);
    *position = at;
    return is_valid;
}

bool json_scan(const char **position, int depth_left) {
    const char *at = *position;
    bool is_valid = take_value(&at, depth_left);
    *position = at;
    return is_valid;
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
