#include "import/json/text.h"

#include "base/memory.h"
#include "import/json/scan.h"

#include <stdlib.h>
#include <string.h>

enum json_kind json_kind_of(char first) {
    switch (first) {
    case '{':
        return JSON_KIND_OBJECT;
    case '[':
        return JSON_KIND_ARRAY;
    case '"':
        return JSON_KIND_STRING;
    case 'n':
        return JSON_KIND_NULL;
    case 't':
    case 'f':
        return JSON_KIND_BOOL;
    default:
        return first == '-' || json_is_digit(first) ? JSON_KIND_NUMBER : JSON_KIND_NONE;
    }
}

struct json_items json_items_of(struct json_text text) {
    enum json_kind kind = json_text_kind(text);
    return (struct json_items){.next = kind >= JSON_KIND_ARRAY ? text.at + 1 : "]",
                               .has_keys = kind == JSON_KIND_OBJECT};
}

/* Mending may lengthen a string past the limit, so that json_scan_value would not take it. */
static const char *skip_string(const char *at) {
    for (at++;;) {
        __m128i bytes = json_load(at);
        unsigned stops = _mm_movemask_epi8(json_match(bytes, '"') | json_match(bytes, '\\'));
        at += stops ? __builtin_ctz(stops) : 16;
        if (stops && *at == '"')
            return at + 1;
        at += stops ? 2 : 0;
    }
}

static const char *skip_value(const char *at) {
    if (*at != '"' && *at != '{' && *at != '[')
        return json_scan_value(at, 0);
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth);
    return at;
}

bool json_items_next(struct json_items *items) {
    const char *at = json_skip_space(items->next);
    if (*at == '}' || *at == ']')
        return false;
    at = json_skip_space(at + (*at == ','));
    if (items->has_keys) {
        const char *end = skip_string(at);
        items->key = (struct json_text){at, end - at};
        at = json_skip_space(json_skip_space(end) + 1);
    }
    items->next = skip_value(at);
    items->value = (struct json_text){at, items->next - at};
    return true;
}

struct json_text json_text_member(struct json_text object, const char *key) {
    struct json_text found = {0};
    for (JSON_EACH(member, object))
        if (json_text_is(member.key, key))
            found = member.value;
    return found;
}

bool json_text_is(struct json_text text, const char *string) {
    if (!text.size || *text.at != '"')
        return false;
    size_t same = 0, size = text.size - 2;
    while (same < size && text.at[same + 1] == string[same] && string[same] != '\\')
        same++;
    if (text.at[same + 1] != '\\')
        return same == size && !string[same];
    struct json_buffer decoded = {0};
    bool equal = strcmp(json_text_decode(text, &decoded), string) == 0;
    free(decoded.bytes);
    return equal;
}

char *json_buffer_reserve(struct json_buffer *buffer, size_t size) {
    if (!buffer->bytes || buffer->size + size > buffer->capacity) {
        buffer->capacity = (buffer->size + size) * 3 / 2 + 64;
        buffer->bytes = must_resize(buffer->bytes, buffer->capacity + 1 + JSON_PADDING, 1);
    }
    return buffer->bytes + buffer->size;
}

void json_buffer_add(struct json_buffer *buffer, const char *bytes, size_t size) {
    *(char *)mempcpy(json_buffer_reserve(buffer, size), bytes, size) = '\0';
    buffer->size += size;
}

void json_buffer_add_compact(struct json_buffer *buffer, struct json_text text) {
    char *out = json_buffer_reserve(buffer, text.size);
    for (size_t at = 0, size; at < text.size; at += size) {
        const char *token = text.at + at;
        size = *token == '"' ? skip_string(token) - token : 1;
        if (size > 1)
            out = mempcpy(out, token, size);
        else if (!json_is_space(*token))
            *out++ = *token;
    }
    *out = '\0';
    buffer->size = out - buffer->bytes;
}

static uint32_t read_code_unit(const char *escape) {
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return strtoul(digits, NULL, 16);
}

static char *write_utf8(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static uint32_t take_escape(const char **at) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *escape = *at;
    *at += escape[1] == 'u' ? 6 : 2;
    if (escape[1] != 'u')
        return meanings[strchr(letters, escape[1]) - letters];
    uint32_t code = read_code_unit(escape);
    uint32_t low = escape[6] == '\\' && escape[7] == 'u' ? read_code_unit(escape + 6) : 0;
    if (code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
        *at += 6;
        return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    return !code || code >> 11 == 0xd800 >> 11 ? 0xfffd : code;
}

const char *json_text_decode(struct json_text text, struct json_buffer *buffer) {
    enum json_kind kind = json_text_kind(text);
    buffer->size = 0;
    if (kind != JSON_KIND_STRING) {
        json_buffer_add_compact(buffer, kind == JSON_KIND_NULL ? (struct json_text){0} : text);
        return buffer->bytes;
    }
    char *out = json_buffer_reserve(buffer, text.size);
    const char *at = text.at + 1, *end = text.at + text.size - 1;
    for (const char *escape; (escape = memchr(at, '\\', end - at)); at = escape) {
        out = mempcpy(out, at, escape - at);
        out = write_utf8(out, take_escape(&escape));
    }
    out = mempcpy(out, at, end - at);
    *out = '\0';
    buffer->size = out - buffer->bytes;
    return buffer->bytes;
}
