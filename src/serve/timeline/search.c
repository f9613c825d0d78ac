/* Counts the events of a name from the zoom tables, and reads only the blocks that may hold the next. */

#include "serve/timeline/links.h"
#include "serve/timeline/routes.h"

#include <string.h>
#include <sys/param.h>

#define LISTED_NAMES 20
#define MAX_TALLIED_NAMES 65536

/* Matches are in the order of these numbers. */
enum { ORDER_TIME, ORDER_PROCESS, ORDER_SOURCE, ORDER_EVENT, ORDER_PARTS };

struct position {
    int64_t parts[ORDER_PARTS];
};

/* The time in which one source has matches, on the process's clock. */
struct stretch {
    size_t process;
    enum zoom_source source;
    int64_t first_ns, last_ns;
    int64_t nearest_ns; /* on the axis, times the direction */
};

struct name_count {
    int64_t count;
    uint32_t id;
};

struct search {
    struct request *request;
    const char *text;
    bool is_exact;
    int sign; /* of the direction */
    track_ids ids;
    int64_t count;
    struct tally names; /* name_count by text */
    LIST(struct stretch) stretches;
    struct position from, best;
    json_t *match;
};

struct verdict {
    const char *text; /* NULL if it does not match */
    uint32_t depth;   /* of the outermost frame that does */
    bool is_known;
};

/* The search of one source. */
struct hunt {
    struct search *search;
    struct scene *scene;
    enum zoom_source source;
    struct track_choice choice;
    struct tally verdicts;
};

static void search_free(struct search *search) {
    track_ids_free(&search->ids);
    tally_free(&search->names);
    free(search->stretches.items);
    json_decref(search->match);
}

static void hunt_free(struct hunt *hunt) {
    track_choice_free(&hunt->choice);
    tally_free(&hunt->verdicts);
}

static int hunt_start(struct hunt *hunt, struct error *err) {
    const track_ids *ids = &hunt->search->ids;
    return scene_choose(hunt->scene, hunt->source, ids->count ? ids : NULL, GPU_MEANS_STREAMS, &hunt->choice,
                        err);
}

static const char *if_matching(const struct search *search, const char *text) {
    return (search->is_exact ? strcmp(text, search->text) == 0 : strcasestr(text, search->text) != NULL)
               ? text
               : NULL;
}

static struct verdict judge(struct hunt *hunt, uint32_t track, uint32_t name) {
    if (!hunt->choice.wanted[track])
        return (struct verdict){0};
    struct verdict *verdict = TALLY_ROW(&hunt->verdicts, struct verdict, name);
    if (!verdict->is_known && source_is_sampled(hunt->source)) {
        struct stack_frames frames;
        scene_frames(hunt->scene, hunt->source, name, &frames);
        while (verdict->depth < frames.count &&
               !(verdict->text = if_matching(hunt->search, frames.code[verdict->depth]->function)))
            verdict->depth++;
    } else if (!verdict->is_known) {
        verdict->text = if_matching(hunt->search, scene_event_name(hunt->scene, hunt->source, name, 0));
    }
    verdict->is_known = true;
    return *verdict;
}

static void count_matches(struct hunt *hunt, const struct zoom_name_row *row, struct stretch *stretch) {
    struct search *search = hunt->search;
    const char *text = judge(hunt, row->track, row->name).text;
    if (!text)
        return;
    search->count += row->count;
    stretch->first_ns = MIN(stretch->first_ns, row->first_start_ns);
    stretch->last_ns = MAX(stretch->last_ns, row->last_start_ns);
    if (search->names.rows.count >= MAX_TALLIED_NAMES &&
        !intern_find(&search->names.keys, text, strlen(text)))
        return;
    struct name_count *name = tally_row(&search->names, text, strlen(text), sizeof *name);
    name->id = name->id ?: search->names.rows.count;
    name->count += row->count;
}

static int count_by_reading(struct hunt *hunt, struct stretch *stretch, struct error *err) {
    const page_list *blocks = zoom_blocks(hunt->scene->process, hunt->source, err);
    LIST_EACH (page, blocks) {
        struct zoom_block block;
        if (scene_read_block(hunt->scene, page, &block, err) < 0)
            return -1;
        for (const struct zoom_event *event = block.own; event < block.end; event++)
            count_matches(hunt,
                          &(struct zoom_name_row){1, event->start_ns, event->start_ns, hunt->source,
                                                  event->track, event->name},
                          stretch);
    }
    return 0;
}

static int count_source(struct search *search, struct scene *scene, enum zoom_source source,
                        struct error *err) {
    AUTO(hunt_free) struct hunt hunt = {search, scene, .source = source};
    const struct row_list *names = zoom_names(scene->process, err);
    if (!names || hunt_start(&hunt, err) < 0)
        return -1;
    if (!hunt.choice.wanted)
        return 0;
    struct stretch stretch = {scene->index, source, INT64_MAX, .last_ns = INT64_MIN};
    bool lists_all = true;
    for (EACH_ROW(const struct zoom_name_row, name, names))
        lists_all &= name->source != source || name->name != ZOOM_OTHER_NAMES;
    for (EACH_ROW(const struct zoom_name_row, name, names))
        if (lists_all && name->source == source)
            count_matches(&hunt, name, &stretch);
    if (!lists_all && count_by_reading(&hunt, &stretch, err) < 0)
        return -1;
    stretch.nearest_ns =
        search->sign * scene_on_axis(scene, search->sign > 0 ? stretch.first_ns : stretch.last_ns);
    if (stretch.first_ns <= stretch.last_ns)
        *LIST_APPEND(&search->stretches) = stretch;
    return 0;
}

static bool comes_before(const struct search *search, const struct position *left,
                         const struct position *right) {
    for (size_t i = 0; i < ORDER_PARTS; i++)
        if (left->parts[i] != right->parts[i])
            return (left->parts[i] < right->parts[i]) == (search->sign > 0);
    return false;
}

static struct position position_of(const struct scene *scene, enum zoom_source source,
                                   const struct zoom_event *event) {
    return (struct position){
        {scene_on_axis(scene, event->start_ns), (int64_t)scene->index, source, event->row}};
}

static void search_block(struct hunt *hunt, const struct zoom_block *block) {
    struct search *search = hunt->search;
    struct found_event found = {.event.row = -1};
    for (const struct zoom_event *event = block->own; event < block->end; event++) {
        struct position position = position_of(hunt->scene, hunt->source, event);
        if (!comes_before(search, &search->from, &position) ||
            !comes_before(search, &position, &search->best))
            continue;
        struct verdict verdict = judge(hunt, event->track, event->name);
        if (!verdict.text)
            continue;
        search->best = position;
        found = (struct found_event){track_at(hunt->choice.tracks, event->track)->key, *event};
        found.event.depth += verdict.depth;
    }
    if (found.event.row >= 0) {
        json_decref(search->match);
        search->match = scene_event_json(hunt->scene, &found);
    }
}

static bool may_improve(const struct search *search, int64_t first_ns, int64_t last_ns) {
    int64_t from_ns = search->from.parts[ORDER_TIME], best_ns = search->best.parts[ORDER_TIME];
    return first_ns <= MIN(last_ns, MAX(from_ns, best_ns)) && last_ns >= MIN(from_ns, best_ns);
}

static int search_stretch(struct search *search, const struct stretch *stretch, struct error *err) {
    struct scene scene = {.request = search->request, .index = stretch->process};
    AUTO(hunt_free) struct hunt hunt = {search, &scene, .source = stretch->source};
    if (!may_improve(search, scene_on_axis(&scene, stretch->first_ns),
                     scene_on_axis(&scene, stretch->last_ns)))
        return 0;
    if (scene_open(&scene, search->request, stretch->process, err) < 0 || hunt_start(&hunt, err) < 0)
        return -1;
    const page_list *blocks = zoom_blocks(scene.process, stretch->source, err);
    for (size_t i = 0; i < blocks->count; i++) {
        const struct zoom_page_row *page = &blocks->items[search->sign > 0 ? i : blocks->count - 1 - i];
        struct zoom_block block;
        if (!may_improve(search, scene_on_axis(&scene, MAX(page->first_start_ns, stretch->first_ns)),
                         scene_on_axis(&scene, MIN(page->last_start_ns, stretch->last_ns))))
            continue;
        if (scene_read_block(&scene, page, &block, err) < 0)
            return -1;
        search_block(&hunt, &block);
    }
    return 0;
}

static int find_next(struct search *search, struct error *err) {
    search->best = (struct position){{search->sign * INT64_MAX}};
    LIST_EACH (stretch, &search->stretches)
        if (search_stretch(search, stretch, err) < 0)
            return -1;
    return 0;
}

static int read_start(struct search *search, struct error *err) {
    search->from.parts[ORDER_PROCESS] = -search->sign * INT64_MAX;
    if (!request_text(search->request, "track") && !request_text(search->request, "event"))
        return request_integer(search->request, "from_ns", -MAX_AXIS_NS, MAX_AXIS_NS,
                               &search->from.parts[ORDER_TIME], err);
    struct scene scene;
    struct found_event found;
    if (request_event(search->request, &scene, &found, err) < 0)
        return -1;
    search->from = position_of(&scene, track_source(found.track.kind), &found.event);
    return 0;
}

static int count_all(struct search *search, struct error *err) {
    struct request *request = search->request;
    int64_t count = (int64_t)profile_manifest(request->profile)->processes.count, only = -1;
    if (request_integer(request, "process", 0, count - 1, &only, err) < 0 ||
        (request_text(request, "tracks") && request_tracks(request, "tracks", &search->ids, err) < 0))
        return -1;
    AUTO_FREE bool *is_named = must_calloc(count, sizeof *is_named);
    LIST_EACH (id, &search->ids)
        is_named[id->process] = true;
    for (int64_t process = 0; process < count; process++) {
        struct scene scene;
        if ((only >= 0 && process != only) || (search->ids.count && !is_named[process]))
            continue;
        if (scene_open(&scene, request, process, err) < 0)
            return -1;
        for (enum zoom_source source = 0; source < ZOOM_COUNTERS; source++)
            if (count_source(search, &scene, source, err) < 0)
                return -1;
    }
    return 0;
}

static int compare_stretches(const void *left, const void *right) {
    return compare_numbers(((const struct stretch *)left)->nearest_ns,
                           ((const struct stretch *)right)->nearest_ns);
}

static int compare_counts(const void *left, const void *right) {
    const struct name_count *a = left, *b = right;
    return compare_numbers(b->count, a->count) ?: compare_numbers(a->id, b->id);
}

static json_t *names_json(struct search *search) {
    struct name_count *names = search->names.rows.items;
    rows_sort(names, search->names.rows.count, sizeof *names, compare_counts);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(search->names.rows.count, LISTED_NAMES); i++)
        json_array_append_new(list, json_pack("{ss sI}", "name",
                                              (const char *)intern_key(&search->names.keys, names[i].id),
                                              "count", names[i].count));
    return list;
}

int answer_search(struct request *request, struct error *err) {
    AUTO(search_free) struct search search = {.request = request, .text = request_text(request, "text")};
    int64_t exact = 0;
    size_t backwards = 0;
    if (request_require(request, "text", err) < 0 ||
        request_integer(request, "exact", 0, 1, &exact, err) < 0 ||
        request_choice(request, "direction", (const char *[]){"next", "previous", NULL}, &backwards, err) < 0)
        return -1;
    search.is_exact = exact;
    search.sign = backwards ? -1 : 1;
    if (read_start(&search, err) < 0 || count_all(&search, err) < 0)
        return -1;
    rows_sort(search.stretches.items, search.stretches.count, sizeof(struct stretch), compare_stretches);
    if (find_next(&search, err) < 0)
        return -1;
    bool wraps = search.count && !search.match;
    search.from.parts[ORDER_TIME] = -search.sign * INT64_MAX;
    if (wraps && find_next(&search, err) < 0)
        return -1;
    return reply_json(request,
                      json_pack("{sI sO? sb so}", "count", search.count, "match", search.match, "wrapped",
                                wraps, "names", names_json(&search)),
                      err);
}
