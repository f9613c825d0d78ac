#include "import/chrome/event.h"

#include "base/hash.h"

#include <stdlib.h>

/* In the order of enum field, then of enum variable. */
const char *const event_keys[] = {"ph",  "cat", "name", "pid",  "tid", "args", "ts",
                                  "dur", "id",  "id2",  "tdur", "tts", "bp",   NULL};
enum { KEY_ID2 = FIELD_COUNT + VARIABLE_ID + 1 };

void event_drop(struct event *event, struct json_text value) {
    if (event->dropped_count < COUNT_OF(event->dropped))
        event->dropped[event->dropped_count++] = value;
}

void event_parse(struct json_text text, struct event *event_ret) {
    *event_ret = (struct event){0};
    for (JSON_EACH(member, text)) {
        size_t key = 0;
        while (event_keys[key] && !json_text_is(member.key, event_keys[key]))
            key++;
        if (key < FIELD_COUNT)
            event_ret->fields[key] = member.value;
        else if (key <= KEY_ID2)
            event_ret->variables[key == KEY_ID2 ? VARIABLE_ID : key - FIELD_COUNT] = member.value;
        else
            event_drop(event_ret, member.value);
        event_ret->has_members = true;
    }
    struct json_text phase = event_ret->fields[FIELD_PH];
    if (json_text_kind(phase) == JSON_KIND_STRING && phase.size == 3) {
        event_ret->phase = phase.at[1];
    } else if (json_text_kind(phase) == JSON_KIND_STRING) {
        struct json_buffer decoded = {0};
        json_text_decode(phase, &decoded);
        event_ret->phase = (char)(decoded.size == 1 ? *decoded.bytes : '\0');
        free(decoded.bytes);
    } else if (json_text_kind(phase) == JSON_KIND_NULL && event_ret->variables[VARIABLE_DUR].size) {
        /* Its phase was an empty value, and only one phase has a duration. */
        event_ret->phase = 'X';
    }
}

static bool is_all_of(struct json_text spot, struct json_text value) {
    size_t quotes = json_text_kind(value) == JSON_KIND_STRING;
    return value.size == spot.size + 2 * quotes && value.at + quotes == spot.at;
}

bool event_agrees(const struct event *event, const struct spots *spots) {
    for (const struct spot *spot = spots->items; spot < spots->items + spots->count; spot++) {
        bool agrees =
            spot->variable != VARIABLE_DROPPED && is_all_of(spot->text, event->variables[spot->variable]);
        for (size_t i = 0; spot->variable == VARIABLE_DROPPED && i < event->dropped_count; i++)
            agrees |= is_all_of(spot->text, event->dropped[i]);
        if (!agrees)
            return false;
    }
    return true;
}

/* An id may be any text, and is often hexadecimal. */
static int64_t read_id(struct json_text text) {
    uint64_t id;
    int64_t negative;
    for (JSON_EACH(member, text))
        text = member.value;
    if (json_text_uint64(text, &id))
        return (int64_t)id;
    if (json_text_int64(text, &negative))
        return negative;
    if (json_text_kind(text) != JSON_KIND_STRING)
        return 0;
    char *end;
    id = strtoull(text.at + 1, &end, 16);
    bool is_hex = text.size <= 20 && end == text.at + text.size - 1 && (text.at[2] | 0x20) == 'x';
    return (int64_t)(is_hex ? id : hash_bytes(text.at, text.size));
}

void event_read_variables(const struct event *event, const struct spots *spots, struct pattern *pattern) {
    const struct json_text *texts = event->variables;
    int64_t *values = pattern->values;
    bool has_ts = json_text_scaled(texts[VARIABLE_TS], 3, &values[VARIABLE_TS]);
    bool has_dur = json_text_scaled(texts[VARIABLE_DUR], 3, &values[VARIABLE_DUR]);
    pattern->has_lost_time = !has_ts || (pattern->needs_dur && !has_dur);
    for (enum variable id = VARIABLE_ID; id < VARIABLE_DROPPED; id++)
        values[id] = read_id(texts[id]);
    for (size_t i = 0; i < spots->count; i++)
        values[spots->items[i].variable] = 0;
}

uint32_t event_name_of(struct trace *trace, struct json_text text) {
    json_text_decode(text, &trace->text);
    frames_drop_address(&trace->text);
    return trace->text.size ? sink_name(trace->sink, trace->text.bytes, trace->text.size) : 0;
}
