#include "import/json/reader.h"

#include "base/cleanup.h"
#include "import/json/take.h"

#include <ctype.h>
#include <string.h>

#define BLOCK_BYTES (256 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

ssize_t json_read_input(void *input, void *buffer, size_t size, struct error *err) {
    return input_read(input, buffer, size, err);
}

void json_reader_open_source(struct json_reader *reader, struct json_source source, struct error *err) {
    *reader = (struct json_reader){.window = {.source = source, .err = err}};
    json_buffer_add(&reader->window.held, "", 0);
    json_reader_next_record(reader);
}

void json_reader_open(struct json_reader *reader, struct input *input, const char *const *record_keys,
                      struct error *err) {
    json_reader_open_source(reader, (struct json_source){json_read_input, input, BLOCK_BYTES, record_keys},
                            err);
}

int json_reader_close(struct json_reader *reader, struct import *import) {
    for (enum json_damage kind = 0; import && !reader->window.failed && kind < JSON_DAMAGE_COUNT; kind++) {
        AUTO_FREE char *text = json_damage_text(reader->faults, kind);
        if (text)
            import_warn(import, "%s", text);
    }
    free(reader->window.held.bytes);
    free(reader->key.bytes);
    free(reader->mended.bytes);
    return reader->window.failed ? -1 : 0;
}

static int skip_space(struct json_window *window) {
    for (;; window->at++) {
        int c = window_peek(window, 0);
        if (c < 0 || !json_is_space((char)c))
            return c;
    }
}

/* The first byte after the next that is no white space. */
static int peek_second(struct json_window *window) {
    int c = ' ';
    for (size_t offset = 1; offset < LOOK_BYTES && json_is_space((char)c); offset++)
        c = window_peek(window, offset);
    return c;
}

struct json_text json_reader_take(struct json_reader *reader) {
    if (!reader->has_value)
        return (struct json_text){0};
    enum mend_place place = reader->closers[reader->depth] == '}' ? MEND_MEMBER : MEND_ELEMENT;
    struct json_text text = reader_take_at(reader, place);
    reader->has_value = reader->is_unopened = false;
    reader->wants_comma = true;
    return text;
}

void json_reader_consume(struct json_reader *reader, size_t size) {
    reader->window.at += size;
    reader->has_value = false;
    reader->wants_comma = true;
}

void json_reader_leave_all(struct json_reader *reader) {
    if (reader->depth > 1)
        reader_note(reader, JSON_DAMAGE_TRUNCATED, 0);
    reader->depth = 0;
}

enum json_kind json_reader_kind(struct json_reader *reader) {
    if (!reader->has_value)
        return JSON_KIND_NONE;
    return reader->is_unopened ? JSON_KIND_OBJECT : json_kind_of((char)window_peek(&reader->window, 0));
}

bool json_reader_enter(struct json_reader *reader) {
    enum json_kind kind = json_reader_kind(reader);
    if (kind != JSON_KIND_OBJECT && kind != JSON_KIND_ARRAY)
        return false;
    if (reader->depth == JSON_MAX_DEPTH) {
        reader_refuse_depth(reader);
        return false;
    }
    reader->closers[++reader->depth] = kind == JSON_KIND_OBJECT ? '}' : ']';
    reader->window.at += !reader->is_unopened;
    reader->has_value = reader->is_unopened = reader->wants_comma = false;
    return true;
}

static bool leave(struct json_reader *reader) {
    reader->depth -= reader->depth > 0;
    reader->wants_comma = true;
    return false;
}

static bool reach_end(struct json_reader *reader) {
    /* Chrome's format lets the outermost array stay open. */
    bool may_end = !reader->depth || (reader->depth == 1 && reader->closers[1] == ']');
    if (!may_end && !reader->faults[JSON_DAMAGE_TRUNCATED].count)
        reader_note(reader, JSON_DAMAGE_TRUNCATED, 0);
    return leave(reader);
}

static bool take_key(struct json_reader *reader) {
    struct json_text key = reader_take_at(reader, MEND_KEY);
    if (!key.size)
        return false;
    reader->key.size = 0;
    json_buffer_add(&reader->key, key.at, key.size);
    int c = skip_space(&reader->window);
    if (c == ':')
        reader->window.at++;
    else if (c >= 0)
        reader_note(reader, JSON_DAMAGE_COLON, 0);
    return skip_space(&reader->window) >= 0;
}

enum sight { SIGHT_VALUE, SIGHT_UNOPENED, SIGHT_JUNK, SIGHT_CLOSER, SIGHT_NO_CLOSER };

/* A key where a record should be: either the record's brace is missing, or the array's bracket. */
static enum sight look_at_string(struct json_reader *reader) {
    window_fill(&reader->window, LOOK_BYTES);
    struct mender mender = reader_start_mender(reader, LOOK_BYTES);
    if (mend_record_key(&mender, mender.at) >= 0)
        return SIGHT_UNOPENED;
    bool is_member = reader->depth > 1 && reader->closers[reader->depth - 1] == '}';
    return is_member && mend_skip_key(&mender, mender.at) && isalpha((unsigned char)mender.at[1])
               ? SIGHT_NO_CLOSER
               : SIGHT_JUNK;
}

/* After junk it takes more to be believed, since log text has brackets and quotes too. */
static enum sight look_for_record(struct json_reader *reader, int c, bool after_junk) {
    if (c == '"')
        return after_junk ? SIGHT_JUNK : look_at_string(reader);
    if (c != '{' && c != '[' && !(c == ']' && reader->depth))
        return SIGHT_JUNK;
    int second = peek_second(&reader->window);
    if (c == '{')
        return !after_junk || second == '"' ? SIGHT_VALUE : SIGHT_JUNK;
    if (c == ']')
        return !after_junk || second < 0 || second == '}' || second == ',' ? SIGHT_CLOSER : SIGHT_JUNK;
    bool is_first = !after_junk && !reader->depth && !reader->wants_comma;
    return is_first || second == '{' || (!after_junk && second == '[') ? SIGHT_VALUE : SIGHT_JUNK;
}

static enum sight look(struct json_reader *reader, int c) {
    if (c == reader->closers[reader->depth])
        return SIGHT_CLOSER;
    if (reader->closers[reader->depth] == '}')
        return c == '"' || c == '\'' ? SIGHT_VALUE : c == '{' ? SIGHT_NO_CLOSER : SIGHT_JUNK;
    if (c == '"' && look_at_string(reader) == SIGHT_NO_CLOSER)
        return SIGHT_NO_CLOSER;
    return c == '}' ? SIGHT_NO_CLOSER : c == ':' || c < ' ' ? SIGHT_JUNK : SIGHT_VALUE;
}

static bool skip_byte_order_mark(struct json_window *window) {
    size_t size = strlen(BYTE_ORDER_MARK);
    bool is_mark = window_fill(window, size) && memcmp(window_bytes(window), BYTE_ORDER_MARK, size) == 0;
    window->at += is_mark ? size : 0;
    return is_mark;
}

static bool arrive(struct json_reader *reader, enum sight sight, int64_t commas, bool after_junk) {
    bool is_open_array = reader->depth == 1 && reader->closers[1] == ']';
    bool is_free = !reader->depth || after_junk || sight == SIGHT_NO_CLOSER ||
                   (is_open_array && sight == SIGHT_CLOSER && commas == 1);
    if (!is_free && commas != (sight != SIGHT_CLOSER && reader->wants_comma))
        reader_note(reader, JSON_DAMAGE_COMMA, 0);
    if (sight == SIGHT_NO_CLOSER)
        reader_note(reader, JSON_DAMAGE_BRACKET, 0);
    reader->window.at += sight == SIGHT_CLOSER;
    if (sight == SIGHT_CLOSER || sight == SIGHT_NO_CLOSER) {
        leave(reader);
        reader->wants_comma = sight == SIGHT_CLOSER || !commas;
        return false;
    }
    reader->is_unopened = sight == SIGHT_UNOPENED;
    return reader->has_value = true;
}

static bool find_item(struct json_reader *reader, bool wants_record) {
    struct json_window *window = &reader->window;
    int64_t commas = 0;
    bool after_junk = false;
    for (int c; (c = skip_space(window)) >= 0;) {
        if (c == 0xef && !reader->depth && skip_byte_order_mark(window))
            continue;
        if (c == ',') {
            commas++;
        } else {
            enum sight sight = wants_record ? look_for_record(reader, c, after_junk) : look(reader, c);
            if (sight != SIGHT_JUNK)
                return arrive(reader, sight, commas, after_junk);
            if (!after_junk)
                reader_note(reader, JSON_DAMAGE_JUNK, 0);
            after_junk = true;
        }
        window->at++;
    }
    return reach_end(reader);
}

static void skip_value(struct json_reader *reader) {
    if (json_reader_enter(reader))
        while (json_reader_next(reader, NULL)) {
        }
    json_reader_take(reader);
}

bool json_reader_next(struct json_reader *reader, struct json_text *key_ret) {
    if (reader->has_value)
        skip_value(reader);
    bool has_keys = reader->closers[reader->depth] == '}';
    while (find_item(reader, !reader->depth)) {
        reader->has_value = !has_keys || take_key(reader);
        if (key_ret)
            *key_ret = (struct json_text){reader->key.bytes, has_keys ? reader->key.size : 0};
        if (reader->has_value)
            return true;
    }
    return false;
}

bool json_reader_next_record(struct json_reader *reader) {
    if (reader->has_value)
        skip_value(reader);
    return find_item(reader, true);
}
