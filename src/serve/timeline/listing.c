/* A process's tracks, in groups. */

#include "base/cleanup.h"
#include "report/metrics/series.h"
#include "serve/timeline/routes.h"
#include "serve/timeline/scene.h"
#include "store/rows.h"

#include <string.h>
#include <sys/param.h>

enum group_kind { GROUP_PROCESS, GROUP_DEVICE, GROUP_THREAD, GROUP_COUNTERS };

static const char *const group_kinds[] = {"process", "device", "thread", "counters"};

static const struct {
    enum group_kind group;
    const char *label;
} kinds[TRACK_KINDS] = {
    [TRACK_STEPS] = {GROUP_PROCESS, "Steps"},
    [TRACK_GPU] = {GROUP_PROCESS, "All GPU work"},
    [TRACK_GPU_ANNOTATIONS] = {GROUP_DEVICE, " annotations"},
    [TRACK_STREAM] = {GROUP_DEVICE, ""},
    [TRACK_GPU_SYNCS] = {GROUP_DEVICE, " waits"},
    [TRACK_PHASES] = {GROUP_THREAD, "Steps and phases"},
    [TRACK_ANNOTATIONS] = {GROUP_THREAD, "Annotations"},
    [TRACK_PYTHON] = {GROUP_THREAD, "Python"},
    [TRACK_PYTHON_SAMPLES] = {GROUP_THREAD, "Python, sampled"},
    [TRACK_OPERATORS] = {GROUP_THREAD, "Operators"},
    [TRACK_CALLS] = {GROUP_THREAD, "GPU calls"},
    [TRACK_RANGES] = {GROUP_THREAD, "Other ranges"},
    [TRACK_ASYNC] = {GROUP_THREAD, "Async ranges"},
    [TRACK_NATIVE_SAMPLES] = {GROUP_THREAD, "Native, sampled"},
    [TRACK_SYSCALLS] = {GROUP_THREAD, "System calls"},
    [TRACK_WAITS] = {GROUP_THREAD, "Off CPU"},
    [TRACK_CONNECTIONS] = {GROUP_COUNTERS, "TCP connections"},
    [TRACK_COUNTER] = {GROUP_COUNTERS, NULL},
};

struct listed {
    struct zoom_track_row track;
    enum group_kind group;
    uint32_t group_number;
    int64_t weight; /* of its thread */
    char *label;
};

struct listing {
    struct scene scene;
    const struct process_info *info;
    LIST(struct listed) tracks;
    struct tally threads; /* thread_row */
};

static void listing_free(struct listing *listing) {
    LIST_EACH (listed, &listing->tracks)
        free(listed->label);
    free(listing->tracks.items);
    tally_free(&listing->threads);
}

static char *label_track(const struct listing *listing, const struct track_key *key) {
    const struct names *names = &listing->scene.texts->names;
    /* CUPTI's number for a wait that is for an event or a whole context. */
    if (key->kind == TRACK_GPU_SYNCS && key->numbers[1] == UINT32_MAX)
        return must_strdup("Other waits");
    if (kinds[key->kind].group == GROUP_DEVICE)
        return must_format("Stream %u%s", key->numbers[1], kinds[key->kind].label);
    if (key->kind != TRACK_COUNTER)
        return must_strdup(kinds[key->kind].label);
    const char *name = names_text(names, key->numbers[0]);
    AUTO_FREE char *series =
        key->numbers[1] ? series_describe_label(listing->info, names_text(names, key->numbers[1])) : NULL;
    return series ? must_format("%s (%s)", name, series) : must_strdup(name);
}

/* A sampled track has as many rows as its deepest stack has frames. */
static int count_frame_rows(struct listing *listing, enum zoom_source source, size_t first,
                            struct error *err) {
    const struct row_list *names = zoom_names(listing->scene.process, err);
    if (!names)
        return -1;
    struct stack_frames frames;
    for (EACH_ROW(const struct zoom_name_row, name, names))
        if (name->source == source) {
            struct zoom_track_row *track = &listing->tracks.items[first + name->track].track;
            scene_frames(&listing->scene, source, name->name, &frames);
            track->rows = MAX(track->rows, frames.count);
        }
    return 0;
}

static int add_source(struct listing *listing, enum zoom_source source, struct error *err) {
    const struct tally *tracks = zoom_tracks(listing->scene.process, source, err);
    if (!tracks)
        return -1;
    size_t first = listing->tracks.count;
    for (EACH_ROW(const struct zoom_track_row, track, &tracks->rows)) {
        enum group_kind group = kinds[track->key.kind].group;
        *LIST_APPEND(&listing->tracks) = (struct listed){
            *track, group, group == GROUP_DEVICE || group == GROUP_THREAD ? track->key.numbers[0] : 0,
            .label = label_track(listing, &track->key)};
    }
    return source_is_sampled(source) && tracks->rows.count ? count_frame_rows(listing, source, first, err)
                                                           : 0;
}

/* The main thread comes first, then those that drive the GPU most, then those that only wait. */
static void weigh_threads(struct listing *listing) {
    AUTO(tally_free) struct tally weights = {0};
    LIST_EACH (listed, &listing->tracks)
        if (listed->group == GROUP_THREAD) {
            enum zoom_source source = track_source(listed->track.key.kind);
            *TALLY_ROW(&weights, int64_t, listed->group_number) +=
                source == ZOOM_CALLS || source == ZOOM_SPANS ? listed->track.events : 1;
        }
    LIST_EACH (listed, &listing->tracks)
        if (listed->group == GROUP_THREAD)
            listed->weight = listed->group_number == listing->info->pid
                                 ? INT64_MAX
                                 : *TALLY_ROW(&weights, int64_t, listed->group_number);
}

static int compare_listed(const void *left, const void *right) {
    const struct listed *a = left, *b = right;
    const struct track_key *x = &a->track.key, *y = &b->track.key;
    int order = compare_numbers(a->group, b->group) ?: compare_numbers(b->weight, a->weight) ?: compare_numbers(a->group_number, b->group_number);
    if (!order && a->group == GROUP_COUNTERS)
        order = compare_numbers(y->kind, x->kind) ?: strverscmp(a->label, b->label);
    return order ?: compare_numbers(x->numbers[1], y->numbers[1]) ?: compare_numbers(x->kind, y->kind) ?: compare_numbers(x->numbers[2], y->numbers[2]);
}

static json_t *label_thread(struct listing *listing, uint32_t tid) {
    const struct names *names = &listing->scene.texts->names;
    const struct thread_row *thread = TALLY_ROW(&listing->threads, struct thread_row, tid);
    AUTO_FREE char *number =
        thread->file_tid ? must_strdup(names_text(names, thread->file_tid)) : must_format("%u", tid);
    const char *name = names_text_or_null(names, thread->name),
               *pid = names_text_or_null(names, thread->file_pid);
    AUTO_FREE char *own = !name                  ? must_format("Thread %s", number)
                          : strstr(name, number) ? must_strdup(name)
                                                 : must_format("%s (%s)", name, number);
    /* A trace's other pids are part of the one process here. */
    if (!pid || strtoll(pid, NULL, 10) == listing->info->pid)
        return json_string(own);
    return json_sprintf("%s: %s", names_text_or_null(names, thread->process_name) ?: pid, own);
}

static json_t *label_group(struct listing *listing, const struct listed *first) {
    if (first->group == GROUP_THREAD)
        return label_thread(listing, first->group_number);
    if (first->group != GROUP_DEVICE)
        return json_string(first->group == GROUP_PROCESS ? "Overview" : "Counters");
    LIST_EACH (device, &listing->info->devices)
        if (device->id == first->group_number && device->name)
            return json_sprintf("GPU %u: %s", device->id, device->name);
    return json_sprintf("GPU %u", first->group_number);
}

static json_t *track_json(const struct scene *scene, const struct listed *listed) {
    const struct zoom_track_row *track = &listed->track;
    json_t *json = json_pack(
        "{ss ss ss si sI sI sI}", "id", track_id_text(&(struct track_id){scene->index, track->key}).text,
        "kind", labels_text(&track_kind_labels, track->key.kind), "label", listed->label, "rows",
        (int)track->rows, "events", track->events, "start_ns", scene_on_axis(scene, track->start_ns),
        "end_ns", scene_on_axis(scene, track->end_ns));
    if (track->key.kind == TRACK_COUNTER) {
        json_object_set_new(json, "min", json_real(track->min));
        json_object_set_new(json, "max", json_real(track->max));
    }
    return json;
}

static json_t *groups_json(struct listing *listing) {
    json_t *groups = json_array(), *tracks = NULL;
    LIST_EACH (listed, &listing->tracks) {
        if (!tracks || listed->group != listed[-1].group || listed->group_number != listed[-1].group_number) {
            const char *kind = group_kinds[listed->group];
            tracks = json_array();
            json_array_append_new(
                groups, json_pack("{so ss so sO}", "id",
                                  json_sprintf("%zu.%s.%u", listing->scene.index, kind, listed->group_number),
                                  "kind", kind, "label", label_group(listing, listed) ?: json_string(kind),
                                  "tracks", tracks));
            json_decref(tracks);
        }
        json_array_append_new(tracks, track_json(&listing->scene, listed));
    }
    return groups;
}

int answer_tracks(struct request *request, struct error *err) {
    const struct manifest *manifest = profile_manifest(request->profile);
    int64_t process = 0;
    AUTO(listing_free) struct listing listing = {0};
    if (request_require(request, "process", err) < 0 ||
        request_integer(request, "process", 0, (int64_t)manifest->processes.count - 1, &process, err) < 0 ||
        scene_open(&listing.scene, request, process, err) < 0)
        return -1;
    listing.info = &manifest->processes.items[process];
    for (enum zoom_source source = 0; source < ZOOM_SOURCES; source++)
        if (add_source(&listing, source, err) < 0)
            return -1;
    struct cursor *threads = cursor_open(request->profile, process, TABLE_THREADS, CURSOR_ANY_ORDER);
    for (const struct thread_row *row; (row = cursor_next(threads));)
        *TALLY_ROW(&listing.threads, struct thread_row, row->tid) = *row;
    if (cursor_close(threads, err) < 0)
        return -1;
    weigh_threads(&listing);
    rows_sort(listing.tracks.items, listing.tracks.count, sizeof *listing.tracks.items, compare_listed);
    return reply_json(request,
                      json_pack("{sI so sI}", "process", process, "groups", groups_json(&listing),
                                "hidden_events", zoom_hidden_events(listing.scene.process)),
                      err);
}
