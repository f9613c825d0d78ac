#include "import/chrome/making.h"

#include <stdlib.h>

static void add_series(const struct making *making, uint32_t name, struct json_items member) {
    struct counter_row row = {.name = name, .category = making->category};
    if (!json_text_double(member.value, &row.value))
        return;
    row.series = event_name_of(making->trace, member.key);
    row.tid = making_thread(making, false);
    *LIST_APPEND(&making->trace->counters) = row;
    making->pattern->counter_count++;
}

/* Counters of one name are told apart by `id`, or by the device whose memory they count. */
static uint32_t qualify_name(const struct making *making, const char *word, struct json_text id) {
    char *text = must_format("%s %s%s", making_text(making, making->pattern->name), word,
                             json_text_decode(id, &making->trace->text));
    uint32_t name = sink_text(making->trace->sink, text);
    free(text);
    return name;
}

void counters_of_event(const struct making *making) {
    struct json_text id = making->event->variables[VARIABLE_ID];
    uint32_t name = id.size ? qualify_name(making, "", id) : making->pattern->name;
    making->pattern->action = ACTION_COUNTER;
    for (JSON_EACH(member, making->event->fields[FIELD_ARGS]))
        add_series(making, name, member);
}

void counters_of_memory(const struct making *making) {
    struct json_text args = making->event->fields[FIELD_ARGS];
    uint32_t name = !memory_is_hosts(args) ? qualify_name(making, "GPU ", json_text_member(args, "Device Id"))
                                           : qualify_name(making, "CPU", (struct json_text){0});
    for (JSON_EACH(member, args))
        if (json_text_is(member.key, "Total Allocated") || json_text_is(member.key, "Total Reserved"))
            add_series(making, name, member);
}
