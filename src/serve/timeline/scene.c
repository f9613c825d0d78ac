#include "serve/timeline/scene.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

static size_t count_numbers(enum track_kind kind) {
    switch (kind) {
    case TRACK_STEPS:
    case TRACK_GPU:
    case TRACK_CONNECTIONS:
        return 0;
    case TRACK_STREAM:
    case TRACK_GPU_ANNOTATIONS:
    case TRACK_GPU_SYNCS:
        return 2;
    case TRACK_COUNTER:
        return 3;
    default:
        return 1;
    }
}

struct track_text track_id_text(const struct track_id *id) {
    struct track_text out;
    int used = snprintf(out.text, sizeof out.text, "%zu.%s", id->process,
                        labels_text(&track_kind_labels, id->key.kind));
    for (size_t i = 0; i < count_numbers(id->key.kind); i++)
        used += snprintf(out.text + used, sizeof out.text - used, ".%u", id->key.numbers[i]);
    return out;
}

/* Whatever does not print as it was written is no id. */
static bool parse_track(const char *text, struct track_id *id) {
    char *rest;
    id->process = strtoul(text, &rest, 10);
    rest += *rest == '.';
    size_t length = strcspn(rest, ".");
    for (uint32_t kind = 0; kind < TRACK_KINDS; kind++)
        if (strlen(track_kind_labels.texts[kind]) == length &&
            memcmp(track_kind_labels.texts[kind], rest, length) == 0)
            id->key.kind = kind;
    rest += length;
    for (size_t i = 0; i < count_numbers(id->key.kind) && *rest; i++)
        id->key.numbers[i] = strtoul(rest + 1, &rest, 10);
    return strcmp(track_id_text(id).text, text) == 0;
}

int request_tracks(struct request *request, const char *name, track_ids *ids, struct error *err) {
    if (request_require(request, name, err) < 0)
        return -1;
    AUTO_FREE char *list = must_strdup(request_text(request, name));
    for (char *rest = list, *text; (text = strsep(&rest, ","));) {
        struct track_id *id = LIST_APPEND(ids);
        if (ids->count > MAX_NAMED_TRACKS)
            return request_refuse(request, STATUS_BAD_REQUEST, err,
                                  "%s names more than %d tracks; ask for them in turns", name,
                                  MAX_NAMED_TRACKS);
        if (parse_track(text, id) && id->process < profile_manifest(request->profile)->processes.count)
            continue;
        AUTO_FREE char *shown = text_fit(text, 60, TEXT_CUT_END);
        return request_refuse(
            request, STATUS_BAD_REQUEST, err,
            "'%s' in %s is not a track of this profile; use the ids that timeline/tracks gives", shown, name);
    }
    return 0;
}

static int check_client(struct request *request, struct error *err) {
    return request_is_cancelled(request)
               ? request_refuse(request, STATUS_BAD_REQUEST, err, "the client has gone; ask again")
               : 0;
}

int scene_open(struct scene *scene, struct request *request, size_t process, struct error *err) {
    if (check_client(request, err) < 0)
        return -1;
    struct zoom **zoom = request->state;
    if (!*zoom)
        *zoom = zoom_open(request->profile);
    *scene =
        (struct scene){.request = request, .index = process, .process = zoom_process(*zoom, process, err)};
    return scene->process && (scene->texts = zoom_texts(scene->process, err)) ? 0 : -1;
}

int64_t scene_on_axis(const struct scene *scene, int64_t own_ns) {
    return zoom_clamp_ns((__int128)own_ns + scene->request->axis->shifts_ns[scene->index]);
}

int64_t scene_own_time(const struct scene *scene, int64_t axis_ns) {
    return zoom_clamp_ns((__int128)axis_ns - scene->request->axis->shifts_ns[scene->index]);
}

int scene_read_block(struct scene *scene, const struct zoom_page_row *page, struct zoom_block *block_ret,
                     struct error *err) {
    return check_client(scene->request, err) < 0 ? -1 : zoom_read_block(scene->process, page, block_ret, err);
}

static void want(struct track_choice *choice, uint32_t number) {
    if (number == NO_TRACK)
        return;
    if (!choice->wanted)
        choice->wanted = must_calloc(choice->tracks->rows.count, sizeof *choice->wanted);
    choice->wanted[number] = true;
}

int scene_choose(struct scene *scene, enum zoom_source source, const track_ids *ids, enum gpu_meaning gpu,
                 struct track_choice *choice_ret, struct error *err) {
    *choice_ret = (struct track_choice){0};
    if (check_client(scene->request, err) < 0)
        return -1;
    bool wants_all = !ids;
    for (size_t i = 0; ids && i < ids->count; i++) {
        const struct track_id *id = &ids->items[i];
        if (id->process != scene->index || track_source(id->key.kind) != source)
            continue;
        if (!(choice_ret->tracks = zoom_tracks(scene->process, source, err)))
            return -1;
        want(choice_ret, track_number(choice_ret->tracks, id->key));
        wants_all |= id->key.kind == TRACK_GPU && gpu == GPU_MEANS_STREAMS;
    }
    if (wants_all && !(choice_ret->tracks = zoom_tracks(scene->process, source, err)))
        return -1;
    for (uint32_t i = 0; wants_all && i < choice_ret->tracks->rows.count; i++)
        want(choice_ret, i);
    return 0;
}

const char *scene_event_name(struct scene *scene, enum zoom_source source, uint32_t name, int64_t number) {
    if (source == ZOOM_WAITS)
        return labels_text(&cpu_wait_kind_labels, name);
    if (source != ZOOM_STEPS)
        return names_text(&scene->texts->names, name);
    snprintf(scene->step_name, sizeof scene->step_name, "Step %jd", (intmax_t)number);
    return scene->step_name;
}

json_t *scene_event_json(struct scene *scene, const struct found_event *found) {
    const struct zoom_event *event = &found->event;
    enum zoom_source source = track_source(found->track.kind);
    const char *name = "(no frames)";
    uint32_t depth = event->depth, class = event->class;
    struct stack_frames frames;
    if (!source_is_sampled(source)) {
        name = scene_event_name(scene, source, event->name, event->row);
    } else {
        scene_frames(scene, source, event->name, &frames);
        depth = frames.count ? MIN(depth, frames.count - 1) : ZOOM_MAX_DEPTH;
        name = frames.count ? frames.code[depth]->function : name;
        class = frames.count ? frames.class[depth] : class;
    }
    return json_pack("{ss sI so sI sI ss ss}", "track",
                     track_id_text(&(struct track_id){scene->index, found->track}).text, "event", event->row,
                     "depth", depth < ZOOM_MAX_DEPTH ? json_integer(depth) : json_null(), "start_ns",
                     scene_on_axis(scene, event->start_ns), "end_ns", scene_on_axis(scene, event->end_ns),
                     "name", name, "class", labels_text(&work_class_labels, class));
}
