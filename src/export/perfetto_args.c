#include "export/perfetto_args.h"

#include "base/cleanup.h"

#include <jansson.h>

enum { EVENT_ANNOTATION = 4 };
enum { VALUE_KEY_ID = 1, VALUE_BOOL, VALUE_UNSIGNED, VALUE_SIGNED, VALUE_DOUBLE, VALUE_TEXT };

static size_t begin_value(struct perfetto_writer *writer, struct protobuf *fields, const char *key) {
    size_t mark = protobuf_begin(fields, EVENT_ANNOTATION);
    protobuf_number(fields, VALUE_KEY_ID, perfetto_intern(writer, INTERNED_KEY, key));
    return mark;
}

void perfetto_add_term(struct perfetto_writer *writer, struct protobuf *fields, const struct term *term) {
    size_t mark = begin_value(writer, fields, term->key);
    char sizes[48];
    if (term->sizes)
        snprintf(sizes, sizeof sizes, "[%u, %u, %u]", term->sizes[0], term->sizes[1], term->sizes[2]);
    if (term->sizes || term->text)
        protobuf_text(fields, VALUE_TEXT, term->text ?: sizes);
    else
        protobuf_number(fields, term->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, term->number);
    protobuf_end(fields, mark);
}

/* A list reads better as its text than as a row for each item. */
static void add_value(struct protobuf *fields, const json_t *value) {
    if (json_is_integer(value)) {
        protobuf_number(fields, VALUE_SIGNED, json_integer_value(value));
    } else if (json_is_real(value)) {
        protobuf_double(fields, VALUE_DOUBLE, json_real_value(value));
    } else if (json_is_boolean(value)) {
        protobuf_number(fields, VALUE_BOOL, json_is_true(value));
    } else if (json_is_string(value)) {
        protobuf_text(fields, VALUE_TEXT, json_string_value(value));
    } else {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        protobuf_text(fields, VALUE_TEXT, text ?: "");
    }
}

void perfetto_encode_args(void *writer, const char *text, FILE *out) {
    struct protobuf fields = {0};
    json_auto_t *object = json_loads(text, 0, NULL);
    /* Such as one with an integer that takes more than 64 bits. */
    if (!json_is_object(object))
        perfetto_add_term(writer, &fields, &(struct term){.key = "args", .text = text});
    for (void *item = json_object_iter(object); item; item = json_object_iter_next(object, item)) {
        size_t mark = begin_value(writer, &fields, json_object_iter_key(item));
        add_value(&fields, json_object_iter_value(item));
        protobuf_end(&fields, mark);
    }
    protobuf_flush(&fields, out);
    free(fields.bytes);
}
