#include "fuzz_json.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "digest_sink.h"
#include "import/chrome/chrome.h"
#include "import/chrome/skim.h"

#define JANSSON_FLAGS JSON_DECODE_INT_AS_REAL

static bool skims = true;

bool __real_skim_event_and_spots(const char *at, const char *end, struct skim *skim, struct spots *spots);
bool __wrap_skim_event_and_spots(const char *at, const char *end, struct skim *skim, struct spots *spots) {
    return skims && __real_skim_event_and_spots(at, end, skim, spots);
}

static ssize_t read_memory(void *context, void *buffer, size_t size, struct error *err) {
    (void)err;
    struct memory *memory = context;
    size = size < memory->size ? size : memory->size;
    memcpy(buffer, memory->at, size);
    *memory = (struct memory){memory->at + size, memory->size - size};
    return (ssize_t)size;
}

struct json_source source_of(struct memory *memory, size_t block_bytes) {
    return (struct json_source){read_memory, memory, block_bytes, NULL};
}

static void add_child(json_t *parent, const char *key, json_t *child) {
    if (json_is_object(parent))
        json_object_set_new(parent, key, child);
    else
        json_array_append_new(parent, child);
}

static json_t *tree_of(struct json_text text) {
    struct json_buffer buffer = {0};
    double number = 0;
    json_t *tree;
    switch (json_text_kind(text)) {
    case JSON_KIND_OBJECT:
    case JSON_KIND_ARRAY:
        tree = *text.at == '{' ? json_object() : json_array();
        for (JSON_EACH(item, text))
            add_child(tree, json_text_decode(item.key, &buffer), tree_of(item.value));
        break;
    case JSON_KIND_STRING:
        if (!(tree = json_string(json_text_decode(text, &buffer))))
            abort();
        break;
    case JSON_KIND_NUMBER:
        json_text_double(text, &number);
        tree = json_real(number);
        break;
    default:
        tree = json_text_kind(text) == JSON_KIND_BOOL ? json_boolean(*text.at == 't') : json_null();
    }
    free(buffer.bytes);
    return tree;
}

json_t *read_tree(struct json_reader *reader, int levels) {
    enum json_kind kind = json_reader_kind(reader);
    if (!levels || !json_reader_enter(reader)) {
        struct json_text text = json_reader_take(reader);
        if (text.size && json_scan_value(text.at, JSON_MAX_DEPTH) != text.at + text.size)
            abort();
        return tree_of(text);
    }
    json_t *tree = kind == JSON_KIND_OBJECT ? json_object() : json_array();
    struct json_buffer name = {0};
    for (struct json_text key; json_reader_next(reader, &key);) {
        json_text_decode(key, &name);
        add_child(tree, name.bytes, read_tree(reader, levels - 1));
    }
    free(name.bytes);
    return tree;
}

static void check_against_jansson(struct memory memory, size_t block_bytes, int levels) {
    json_auto_t *expected = json_loadb(memory.at, memory.size, JANSSON_FLAGS, NULL);
    /* jansson takes a NUL for the end of a number. */
    bool is_valid = expected && !memchr(memory.at, '\0', memory.size);
    struct json_reader reader;
    struct error err;
    struct import import = {0};
    json_reader_open_source(&reader, source_of(&memory, block_bytes), &err);
    json_auto_t *found = read_tree(&reader, levels);
    while (json_reader_next(&reader, NULL)) {
    }
    bool is_read = json_reader_close(&reader, &import) == 0;
    if (is_valid &&
        (is_read ? import.warnings || !json_equal(found, expected) : !strstr(err.message, "nesting")))
        abort();
    digest_finish(&import);
}

static uint64_t digest_of_trace(struct memory memory, size_t block_bytes, bool with_skimming) {
    struct import import = {0};
    struct error err = {0};
    skims = with_skimming;
    int status = chrome_read(&import, source_of(&memory, block_bytes), &err);
    if ((status < 0) != (*err.message != '\0'))
        abort();
    return digest_finish(&import) ^ hash_bytes(err.message, strlen(err.message));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct memory memory = {(const char *)data, size};
    uint64_t choice = hash_bytes(data, size);
    check_against_jansson(memory, 1 + choice % 40, (int)(choice >> 8 & 3));
    if (digest_of_trace(memory, size + 1, false) != digest_of_trace(memory, 1 + (choice >> 16) % 700, true))
        abort();
    return 0;
}
