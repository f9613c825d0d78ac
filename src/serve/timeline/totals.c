/* Adds up the events of a range by name. */

#include "serve/timeline/routes.h"
#include "serve/timeline/scene.h"

#include <string.h>
#include <sys/param.h>

#define MAX_ROWS 1000
#define MAX_NAMES (1 << 20)

struct total {
    struct total_key {
        uint32_t kind, class, name;
    } key;
    int64_t count, total_ns, max_ns;
    int64_t last_stack; /* so that a function which calls itself counts once */
};

struct extremes {
    int64_t count;
    double min, max;
};

struct totals {
    track_ids ids;
    int64_t start_ns, end_ns;
    struct intern_table texts;
    struct tally rows; /* the name of each is in `texts` */
    struct total all;
    int64_t stacks;
    json_t *counters;
};

static void totals_free(struct totals *totals) {
    track_ids_free(&totals->ids);
    intern_free(&totals->texts);
    tally_free(&totals->rows);
    json_decref(totals->counters);
}

static void add_to(struct total *sum, const struct total *part) {
    sum->count += part->count;
    sum->total_ns += part->total_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
}

static void add_named(struct totals *totals, const struct total *part, const char *text,
                      enum work_class class) {
    struct total_key key = {part->key.kind, class, intern_add(&totals->texts, text, strlen(text), NULL)};
    struct total *row = TALLY_ROW(&totals->rows, struct total, key);
    if (row->last_stack != totals->stacks)
        add_to(row, part);
    row->key = key;
    row->last_stack = totals->stacks;
}

static void name_total(struct totals *totals, struct scene *scene, enum zoom_source source,
                       const struct total *part) {
    totals->stacks++;
    add_to(&totals->all, part);
    if (!source_is_sampled(source)) {
        add_named(totals, part, scene_shared_name(scene, source, part->key.name), part->key.class);
        return;
    }
    struct stack_frames frames;
    scene_frames(scene, source, part->key.name, &frames);
    for (size_t i = 0; i < frames.count; i++)
        add_named(totals, part, frames.code[i]->function, frames.class[i]);
}

static void add_value(struct extremes *series, double value) {
    series->min = series->count ? MIN(series->min, value) : value;
    series->max = series->count ? MAX(series->max, value) : value;
    series->count++;
}

static int add_source(struct totals *totals, struct scene *scene, enum zoom_source source,
                      struct error *err) {
    AUTO(track_choice_free) struct track_choice choice = {0};
    if (scene_choose(scene, source, &totals->ids, GPU_MEANS_STREAMS, &choice, err) < 0)
        return -1;
    if (!choice.wanted)
        return 0;
    AUTO(tally_free) struct tally parts = {0};
    AUTO_FREE struct extremes *series = must_calloc(choice.tracks->rows.count, sizeof *series);
    int64_t from_ns = scene_own_time(scene, totals->start_ns), to_ns = scene_own_time(scene, totals->end_ns);
    const page_list *blocks = zoom_blocks(scene->process, source, err);
    LIST_EACH (page, blocks) {
        struct zoom_block block;
        if (page->first_start_ns >= to_ns || page->end_ns < from_ns)
            continue;
        if (scene_read_block(scene, page, &block, err) < 0)
            return -1;
        for (const struct zoom_event *event = block.own; event < block.end; event++) {
            if (!choice.wanted[event->track] || !zoom_touches(event->start_ns, event->end_ns, from_ns, to_ns))
                continue;
            if (source == ZOOM_COUNTERS) {
                add_value(&series[event->track], event->value);
                continue;
            }
            struct total_key key = {track_at(choice.tracks, event->track)->key.kind, event->class,
                                    event->name};
            struct total *part = TALLY_ROW(&parts, struct total, key);
            int64_t duration_ns = MIN(event->end_ns, to_ns) - MAX(event->start_ns, from_ns);
            part->key = key;
            add_to(part, &(struct total){.count = 1, .total_ns = duration_ns, .max_ns = duration_ns});
        }
        if (parts.rows.count + totals->rows.rows.count > MAX_NAMES)
            return request_refuse(scene->request, STATUS_TOO_LARGE, err,
                                  "the range holds more than %d names; choose a shorter one, or fewer tracks",
                                  MAX_NAMES);
    }
    for (EACH_ROW(const struct total, part, &parts.rows))
        name_total(totals, scene, source, part);
    for (uint32_t i = 0; i < choice.tracks->rows.count; i++)
        if (series[i].count)
            json_array_append_new(
                totals->counters,
                json_pack(
                    "{ss sI sf sf}", "track",
                    track_id_text(&(struct track_id){scene->index, track_at(choice.tracks, i)->key}).text,
                    "count", series[i].count, "min", series[i].min, "max", series[i].max));
    return 0;
}

static int compare_totals(const void *left, const void *right) {
    const struct total *a = left, *b = right;
    return compare_numbers(b->total_ns, a->total_ns) ?: compare_numbers(b->count, a->count) ?: compare_numbers(a->key.name, b->key.name);
}

static json_t *totals_json(struct totals *totals) {
    struct row_list *rows = &totals->rows.rows;
    rows_sort(rows->items, rows->count, sizeof(struct total), compare_totals);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(rows->count, MAX_ROWS); i++) {
        const struct total *row = (const struct total *)rows->items + i;
        json_array_append_new(list, json_pack("{ss ss ss sI sI sI}", "name",
                                              (const char *)intern_key(&totals->texts, row->key.name), "kind",
                                              labels_text(&track_kind_labels, row->key.kind), "class",
                                              labels_text(&work_class_labels, row->key.class), "count",
                                              row->count, "total_ns", row->total_ns, "max_ns", row->max_ns));
    }
    return json_pack("{sI sI sI so sO}", "count", totals->all.count, "total_ns", totals->all.total_ns,
                     "name_count", (json_int_t)rows->count, "rows", list, "counters", totals->counters);
}

int answer_totals(struct request *request, struct error *err) {
    AUTO(totals_free) struct totals totals = {.counters = json_array()};
    if (request_require(request, "start_ns", err) < 0 || request_require(request, "end_ns", err) < 0 ||
        request_integer(request, "start_ns", -MAX_AXIS_NS, MAX_AXIS_NS - 1, &totals.start_ns, err) < 0 ||
        request_integer(request, "end_ns", totals.start_ns + 1, MAX_AXIS_NS, &totals.end_ns, err) < 0 ||
        request_tracks(request, "tracks", &totals.ids, err) < 0)
        return -1;
    AUTO_FREE bool *is_done =
        must_calloc(profile_manifest(request->profile)->processes.count, sizeof *is_done);
    LIST_EACH (id, &totals.ids) {
        struct scene scene;
        if (is_done[id->process])
            continue;
        is_done[id->process] = true;
        if (scene_open(&scene, request, id->process, err) < 0)
            return -1;
        for (enum zoom_source source = 0; source < ZOOM_SOURCES; source++)
            if (add_source(&totals, &scene, source, err) < 0)
                return -1;
    }
    return reply_json(request, totals_json(&totals), err);
}
