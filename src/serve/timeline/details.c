/* All that is known of one event. */

#include "base/text.h"
#include "serve/timeline/chain.h"
#include "serve/timeline/routes.h"
#include "store/rows.h"

#include <string.h>

/* The columns that the reply has in another form, those that end in _id but are no name, and those whose 0 is
 * a value. Each has a space on both sides. */
#define LEFT_OUT                                                                                        \
    " start_ns end_ns time_ns duration_ns name_id stack_id args_id collective_id id sequence has_loss " \
    "has_launches more_follow "
#define PLAIN_IDS " correlation_id external_id graph_id graph_node_id "
#define MAY_BE_ZERO " stream result holds_gil on_cpu fd "

static bool is_among(const char *list, const char *name) {
    AUTO_FREE char *word = must_format(" %s ", name);
    return strstr(list, word) != NULL;
}

/* NULL for a number that is not set. One that a browser would round is a text. */
static json_t *value_json(const struct column *column, const char *field) {
    __int128 number = 0;
    switch (column->type) {
    case COLUMN_LABEL:
        return json_string(labels_text(column->labels, *(const uint32_t *)field));
    case COLUMN_BOOL:
        return *(const bool *)field ? json_true() : NULL;
    case COLUMN_DOUBLE:
        return *(const double *)field != 0 || strcmp(column->name, "value") == 0
                   ? json_real(*(const double *)field)
                   : NULL;
    case COLUMN_INT32:
        number = *(const int32_t *)field;
        break;
    case COLUMN_UINT32:
        number = *(const uint32_t *)field;
        break;
    case COLUMN_INT64:
        number = *(const int64_t *)field;
        break;
    case COLUMN_UINT64:
        number = *(const uint64_t *)field;
        break;
    case COLUMN_TEXT:
        break;
    }
    /* Only a system call's result is truly negative; elsewhere -1 is unknown. */
    if ((number == 0 && !is_among(MAY_BE_ZERO, column->name)) ||
        (number < 0 && strcmp(column->name, "result") != 0))
        return NULL;
    if (strcmp(column->name, "address") == 0)
        return json_sprintf("0x%jx", (uintmax_t)number);
    return number > MAX_AXIS_NS ? json_sprintf("%ju", (uintmax_t)number) : json_integer((json_int_t)number);
}

static void put_fields(const struct scene *scene, enum table_id table, const void *row, json_t *fields) {
    for (size_t i = 0; i < schema[table].column_count; i++) {
        const struct column *column = &schema[table].columns[i];
        json_auto_t *value =
            is_among(LEFT_OUT, column->name) ? NULL : value_json(column, (const char *)row + column->offset);
        const char *suffix = strrchr(column->name, '_');
        if (value && suffix && strcmp(suffix, "_id") == 0 && !is_among(PLAIN_IDS, column->name))
            json_object_setn_new(fields, column->name, suffix - column->name,
                                 json_string(names_text(&scene->texts->names, json_integer_value(value))));
        else if (value)
            json_object_set(fields, column->name, value);
    }
}

static int put_collective(const struct scene *scene, uint32_t id, json_t *fields, struct error *err) {
    struct cursor *cursor =
        cursor_open(scene->request->profile, scene->index, TABLE_COLLECTIVE_SPECS, CURSOR_ANY_ORDER);
    const struct collective_spec_row *spec = NULL;
    while (id && (spec = cursor_next(cursor)) && spec->id != id)
        continue;
    if (spec)
        put_fields(scene, TABLE_COLLECTIVE_SPECS, spec, fields);
    return cursor_close(cursor, err);
}

static int put_args(const struct scene *scene, uint32_t id, json_t *details, struct error *err) {
    struct cursor *cursor = cursor_open(scene->request->profile, scene->index, TABLE_ARGS, CURSOR_ANY_ORDER);
    const struct name_row *args = NULL;
    while (id && (args = cursor_next(cursor)) && args->id != id)
        continue;
    json_object_set_new(details, "args", json_text_or_null(args ? args->text : NULL));
    return cursor_close(cursor, err);
}

/* 0 if the table has no such column. */
static uint32_t read_id(enum table_id table, const void *row, const char *name) {
    for (size_t i = 0; i < schema[table].column_count; i++)
        if (strcmp(schema[table].columns[i].name, name) == 0)
            return *(const uint32_t *)((const char *)row + schema[table].columns[i].offset);
    return 0;
}

int answer_event(struct request *request, struct error *err) {
    struct scene scene;
    struct found_event found;
    int64_t depth = ZOOM_MAX_DEPTH - 1;
    if (request_integer(request, "depth", 0, ZOOM_MAX_DEPTH - 1, &depth, err) < 0 ||
        request_event(request, &scene, &found, err) < 0)
        return -1;
    enum zoom_source source = track_source(found.track.kind);
    enum table_id table = source_readers[source].table;
    if (source_is_sampled(source))
        found.event.depth = depth;
    AUTO_FREE void *row = must_calloc(1, schema[table].row_size);
    AUTO(found_events_free) found_events chain = {0};
    if (zoom_read_rows(scene.process, source, &found.event.row, 1, row, err) < 0 ||
        chain_find(&scene, &found, row, &chain, err) < 0)
        return -1;
    json_auto_t *details = scene_event_json(&scene, &found), *fields = json_object(), *links = json_array();
    LIST_EACH (link, &chain)
        json_array_append_new(links, scene_event_json(&scene, link));
    json_object_update_new(details, json_pack("{sI sO sO}", "process", (json_int_t)scene.index, "fields",
                                              fields, "chain", links));
    if (source == ZOOM_GPU_EVENTS)
        json_object_set_new(fields, "device", json_integer(found.track.numbers[0]));
    put_fields(&scene, table, row, fields);
    if (put_collective(&scene, read_id(table, row, "collective_id"), fields, err) < 0 ||
        put_args(&scene, read_id(table, row, "args_id"), details, err) < 0 ||
        chain_put_stack(&scene, &found, row, &chain, details, err) < 0 ||
        arrows_put(&scene, &found, &chain, details, err) < 0)
        return -1;
    return reply_json(request, json_incref(details), err);
}
