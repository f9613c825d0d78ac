/* What some tracks hold in one tile. The JSON is written by hand, as it is most of the time that a pan takes.
 */

#include "export/quote.h"
#include "serve/timeline/routes.h"
#include "serve/timeline/scene.h"

#include <string.h>
#include <sys/param.h>

#define MAX_NAME_CHARACTERS 200

enum { OFFSET, DURATION, BUSY, COUNT, NAME, CLASS, EVENT, FIELDS };

static const char *const field_names[FIELDS] = {"offset_ns", "duration_ns", "busy_ns", "count",
                                                "name",      "class",       "event"};

struct item {
    int64_t fields[FIELDS];
};

struct tile {
    FILE *out;
    uint32_t level;
    int64_t start_ns, end_ns;
    track_ids ids;
    struct intern_table names;
    LIST(struct item) items;

    /* Of the process in hand. */
    struct scene scene;
    int64_t from_ns, to_ns;
    struct tally known_names; /* each text's index, by its address */
    struct slice_merger mergers[ZOOM_SOURCES];
    struct track_choice choices[ZOOM_SOURCES];
};

static void leave_process(struct tile *tile) {
    tally_free(&tile->known_names);
    for (size_t i = 0; i < ZOOM_SOURCES; i++) {
        slice_merger_free(&tile->mergers[i]);
        track_choice_free(&tile->choices[i]);
        tile->choices[i] = (struct track_choice){0};
    }
}

static void tile_free(struct tile *tile) {
    leave_process(tile);
    track_ids_free(&tile->ids);
    intern_free(&tile->names);
    free(tile->items.items);
}

static uint32_t add_name(struct tile *tile, const char *text) {
    size_t size = 0;
    for (int characters = 0; text[size]; size++)
        if ((text[size] & 0xc0) != 0x80 && characters++ == MAX_NAME_CHARACTERS)
            break;
    return intern_add(&tile->names, text, size, NULL);
}

static int64_t name_index(struct tile *tile, const char *text) {
    if (text == tile->scene.step_name)
        return add_name(tile, text) - 1;
    uint32_t *id = TALLY_ROW(&tile->known_names, uint32_t, text);
    *id = *id ?: add_name(tile, text);
    return *id - 1;
}

static bool is_shown(const struct tile *tile, const struct zoom_slice_row *slice) {
    return zoom_touches(slice->start_ns, slice->start_ns + slice->duration_ns, tile->from_ns, tile->to_ns);
}

static void add_item(struct tile *tile, const struct zoom_slice_row *slice, const char *name) {
    if (is_shown(tile, slice))
        *LIST_APPEND(&tile->items) =
            (struct item){{slice->start_ns - tile->from_ns, slice->duration_ns, slice->busy_ns, slice->count,
                           name_index(tile, name), slice_class(slice), slice->event}};
}

static void put_number(FILE *out, int64_t number, char after) {
    char text[24], *at = text + sizeof text;
    *--at = after;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    fwrite_unlocked(at, 1, text + sizeof text - at, out);
}

static void put_row(struct tile *tile, size_t depth, const char **separator) {
    size_t count = tile->items.count;
    tile->items.count = 0;
    if (!count)
        return;
    fprintf(tile->out, "%s{\"depth\":%zu", *separator, depth);
    for (size_t field = 0; field < FIELDS; field++) {
        fprintf(tile->out, ",\"%s\":[", field_names[field]);
        for (size_t i = 0; i < count; i++)
            put_number(tile->out, tile->items.items[i].fields[field], i + 1 < count ? ',' : ']');
    }
    fputc('}', tile->out);
    *separator = ",";
}

static void put_rows(struct tile *tile, enum zoom_source source, const track_rows *rows) {
    const char *separator = "";
    if (source_is_sampled(source)) {
        AUTO(frame_rows_free)
        frame_rows frames = scene_frame_rows(&tile->scene, source, rows->items, tile->level);
        LIST_EACH (row, &frames) {
            LIST_EACH (run, row)
                add_item(tile, &run->slice, run->code->function);
            put_row(tile, row - frames.items, &separator);
        }
        return;
    }
    LIST_EACH (row, rows) {
        LIST_EACH (slice, row)
            add_item(tile, slice, scene_event_name(&tile->scene, source, slice->name, slice->event));
        put_row(tile, row - rows->items, &separator);
    }
}

static void put_values(struct tile *tile, const slice_list *row) {
    size_t first = 0, end = row ? row->count : 0;
    while (first + 1 < end && row->items[first + 1].start_ns < tile->from_ns)
        first++;
    while (end > first && row->items[end - 1].start_ns >= tile->to_ns)
        end--;
    fputs(",\"values\":{\"offset_ns\":[", tile->out);
    for (size_t i = first; i < end; i++)
        fprintf(tile->out, "%s%jd", i > first ? "," : "", (intmax_t)(row->items[i].start_ns - tile->from_ns));
    static const char *const names[] = {"min", "max", "last"};
    for (size_t field = 0; field < COUNT_OF(names); field++) {
        fprintf(tile->out, "],\"%s\":[", names[field]);
        for (size_t i = first; i < end; i++)
            fprintf(tile->out, "%s%.17g", i > first ? "," : "",
                    (double[]){row->items[i].min, row->items[i].max, row->items[i].last}[field]);
    }
    fputs("]}", tile->out);
}

static int put_rare(struct tile *tile, enum track_kind kind, uint32_t track, struct error *err) {
    enum zoom_source source = track_source(kind);
    const slice_list *rare = zoom_rare_events(tile->scene.process, source, err);
    if (!rare)
        return -1;
    int64_t next_bucket[ZOOM_MAX_DEPTH];
    for (size_t i = 0; i < ZOOM_MAX_DEPTH; i++)
        next_bucket[i] = INT64_MIN;
    const char *separator = "";
    LIST_EACH (slice, rare) {
        uint32_t depth = kind == TRACK_GPU ? 0 : slice->depth;
        if ((kind != TRACK_GPU && slice->track != track) || !is_shown(tile, slice) ||
            slice->start_ns >> tile->level < next_bucket[depth])
            continue;
        next_bucket[depth] = (slice->start_ns >> tile->level) + 1;
        fprintf(
            tile->out,
            "%s{\"depth\":%u,\"offset_ns\":%jd,\"duration_ns\":%jd,\"name\":%jd,\"class\":%u,\"event\":%jd}",
            separator, depth, (intmax_t)(slice->start_ns - tile->from_ns), (intmax_t)slice->duration_ns,
            (intmax_t)name_index(tile, scene_event_name(&tile->scene, source, slice->name, slice->event)),
            slice->class, (intmax_t)slice->event);
        separator = ",";
    }
    return 0;
}

/* Merges all of a process's tracks at once, as those of one source share their pages. */
static int enter_process(struct tile *tile, struct request *request, size_t process, struct error *err) {
    leave_process(tile);
    if (scene_open(&tile->scene, request, process, err) < 0)
        return -1;
    tile->from_ns = scene_own_time(&tile->scene, tile->start_ns);
    tile->to_ns = scene_own_time(&tile->scene, tile->end_ns);
    struct zoom_view views[ZOOM_SOURCES];
    for (enum zoom_source source = 0; source < ZOOM_SOURCES; source++) {
        if (scene_choose(&tile->scene, source, &tile->ids, GPU_MEANS_ITSELF, &tile->choices[source], err) < 0)
            return -1;
        views[source] = (struct zoom_view){source, tile->choices[source].wanted, tile->from_ns, tile->to_ns};
    }
    zoom_read_ahead(tile->scene.process, views, tile->level);
    for (enum zoom_source source = 0; source < ZOOM_SOURCES; source++) {
        tile->mergers[source].level = tile->level;
        if (views[source].wanted &&
            zoom_merge(tile->scene.process, &views[source], &tile->mergers[source], err) < 0)
            return -1;
    }
    return 0;
}

static int put_track(struct tile *tile, const struct track_id *id, struct error *err) {
    enum zoom_source source = track_source(id->key.kind);
    const struct tally *tracks = zoom_tracks(tile->scene.process, source, err);
    if (!tracks)
        return -1;
    uint32_t track = track_number(tracks, id->key);
    const struct slice_merger *merger = &tile->mergers[source];
    const track_rows *rows = track < merger->tracks.count && merger->tracks.items[track].count
                                 ? &merger->tracks.items[track]
                                 : NULL;
    fprintf(tile->out, "{\"id\":\"%s\",\"rows\":[", track_id_text(id).text);
    if (rows && source != ZOOM_COUNTERS)
        put_rows(tile, source, rows);
    fputs("],\"rare\":[", tile->out);
    if (rows && put_rare(tile, id->key.kind, track, err) < 0)
        return -1;
    fputc(']', tile->out);
    if (source == ZOOM_COUNTERS)
        put_values(tile, rows ? rows->items : NULL);
    fputc('}', tile->out);
    return 0;
}

static void put_legend(const struct tile *tile) {
    fputs("],\"names\":[", tile->out);
    for (uint32_t id = 1; id <= tile->names.keys.count; id++) {
        fputs(id > 1 ? "," : "", tile->out);
        quote_json(tile->out, intern_key(&tile->names, id));
    }
    fputs("],\"classes\":[", tile->out);
    for (size_t i = 0; i < WORK_CLASSES; i++)
        fprintf(tile->out, "%s\"%s\"", i ? "," : "", work_class_labels.texts[i]);
    fputs("]}", tile->out);
}

int answer_tile(struct request *request, struct error *err) {
    AUTO(tile_free) struct tile tile = {0};
    int64_t level = 0, index = 0;
    if (request_require(request, "level", err) < 0 || request_require(request, "index", err) < 0 ||
        request_integer(request, "level", 0, MAX_TILE_LEVEL, &level, err) < 0)
        return -1;
    int64_t span_ns = (int64_t)TILE_BUCKETS << level, tiles = MAX_AXIS_NS / span_ns;
    if (request_integer(request, "index", -tiles, tiles - 1, &index, err) < 0 ||
        request_tracks(request, "tracks", &tile.ids, err) < 0)
        return -1;
    tile.level = level;
    tile.start_ns = index * span_ns;
    tile.end_ns = tile.start_ns + span_ns;
    tile.out = reply_stream(request, TYPE_JSON);
    fprintf(tile.out, "{\"level\":%u,\"index\":%jd,\"start_ns\":%jd,\"end_ns\":%jd,\"tracks\":[", tile.level,
            (intmax_t)index, (intmax_t)tile.start_ns, (intmax_t)tile.end_ns);
    LIST_EACH (id, &tile.ids) {
        if ((!tile.scene.process || id->process != tile.scene.index) &&
            enter_process(&tile, request, id->process, err) < 0)
            return -1;
        fputs(id > tile.ids.items ? "," : "", tile.out);
        if (put_track(&tile, id, err) < 0)
            return -1;
    }
    put_legend(&tile);
    return 0;
}
