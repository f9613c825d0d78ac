#pragma once

/* Strict JSON in memory. The bytes must end in a NUL, with JSON_PADDING readable bytes behind it. */

#include <emmintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define JSON_PADDING 128
#define JSON_MAX_DEPTH 128
#define JSON_MAX_STRING_BYTES (8 << 20)
/* Of a value that is held whole, such as one event. */
#define JSON_MAX_VALUE_BYTES (16 << 20)

static inline bool json_is_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline bool json_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool json_is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static inline const char *json_skip_space(const char *at) {
    while ((unsigned char)*at <= ' ' && json_is_space(*at))
        at++;
    return at;
}

/* Whether an object plainly begins here, so that the reader would not doubt a valid one before it. */
static inline bool json_starts_plain_object(const char *at) {
    return *at == '{' &&
           (at[1] == '"' ? (at[2] | 0x20) >= 'a' && (at[2] | 0x20) <= 'z' : json_is_space(at[1]));
}

static inline __m128i json_load(const char *at) {
    return _mm_loadu_si128((const __m128i *)at);
}

static inline __m128i json_match(__m128i bytes, char c) {
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c));
}

/* Moves past a value. If that is invalid or passes a limit, it stops at most JSON_SCAN_SLACK bytes before the
 * one that decides this. */
#define JSON_SCAN_SLACK 6
bool json_scan(const char **position, int depth_left);

/* Each returns the end of what starts at `at`, or NULL. */
static inline const char *json_scan_value(const char *at, int depth_left) {
    return json_scan(&at, depth_left) ? at : NULL;
}

const char *json_scan_escape(const char *at);
/* A UTF-8 character of several bytes. */
const char *json_scan_character(const char *at);

size_t json_count_lines(const char *at, size_t size);
