#pragma once

/* Looks into a value that is held whole, without building a tree. Any function here takes any kind of value,
 * and an absent one. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Valid JSON and valid UTF-8, within bytes that are padded as scan.h asks. Zero is an absent value. */
struct json_text {
    const char *at;
    size_t size;
};

enum json_kind {
    JSON_KIND_NONE,
    JSON_KIND_NULL,
    JSON_KIND_BOOL,
    JSON_KIND_NUMBER,
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

/* Of the value that starts with this byte. */
enum json_kind json_kind_of(char first);

static inline enum json_kind json_text_kind(struct json_text text) {
    return text.size ? json_kind_of(*text.at) : JSON_KIND_NONE;
}

/* A walk over an object's members or an array's elements. */
struct json_items {
    struct json_text key, value; /* an element has no key */
    const char *next;
    bool has_keys;
};

struct json_items json_items_of(struct json_text text);
bool json_items_next(struct json_items *items);
/* Goes inside the brackets of a `for`. */
#define JSON_EACH(item, text)                     \
    struct json_items item = json_items_of(text); \
    json_items_next(&(item));

/* The last of that key. It walks the whole object, so use JSON_EACH for many keys. */
struct json_text json_text_member(struct json_text object, const char *key);
/* Whether it is this string. */
bool json_text_is(struct json_text text, const char *string);

/* These take a number, also one inside a string. They return false and store nothing for anything else, and
 * for a number that does not fit. The first three are exact, and round a half away from zero. */
bool json_text_int64(struct json_text text, int64_t *value_ret);
bool json_text_uint64(struct json_text text, uint64_t *value_ret);
/* The number times 10 to the power of `decimals`. */
bool json_text_scaled(struct json_text text, int decimals, int64_t *value_ret);
bool json_text_double(struct json_text text, double *value_ret);

/* Growing bytes, padded as scan.h asks. Zero is empty; free(buffer.bytes) releases it. */
struct json_buffer {
    char *bytes;
    size_t size, capacity;
};

/* Makes room for so many more bytes, and returns where they go. */
char *json_buffer_reserve(struct json_buffer *buffer, size_t size);
void json_buffer_add(struct json_buffer *buffer, const char *bytes, size_t size);
/* Adds the value without its white space. */
void json_buffer_add_compact(struct json_buffer *buffer, struct json_text text);
/* Fills the buffer with what a string says, or with another value's own text, and returns its bytes. Null
 * and an absent value give "". NUL and half a surrogate pair become U+FFFD. */
const char *json_text_decode(struct json_text text, struct json_buffer *buffer);
