/* The arrows of one event: from its operator to its launch, from launches to their work, and a trace's flows.
 */

#include "serve/timeline/chain.h"
#include "store/rows.h"

#include <sys/param.h>

#define MAX_ARROWS 256
#define MAX_FLOWS 16
/* A range that holds more blocks of calls is left to the totals of a selection. */
#define MAX_CALL_BLOCKS 4

struct launches {
    struct scene *scene;
    json_t *arrows;
    const struct track_key *track; /* of the event that launches */
    struct tally calls;            /* found_event by link */
    uint64_t low_link, high_link;
    int64_t count, total_ns;
};

static void add_arrow(struct scene *scene, json_t *arrows, const struct found_event *from,
                      const struct found_event *to) {
    if (json_array_size(arrows) < MAX_ARROWS)
        json_array_append_new(arrows, json_pack("{so so}", "from", scene_event_json(scene, from), "to",
                                                scene_event_json(scene, to)));
}

static void take_call(void *context, const struct found_event *call) {
    struct launches *launches = context;
    uint64_t link = call->event.link;
    /* A step or a phase holds the launches of all threads, as in the report: autograd has its own. */
    bool is_held =
        launches->track->kind == TRACK_PHASES || call->track.numbers[0] == launches->track->numbers[0];
    if (!link || call->event.class == WORK_SYNC || !is_held ||
        TALLY_FIND(&launches->calls, struct found_event, link))
        return;
    *TALLY_ROW(&launches->calls, struct found_event, link) = *call;
    launches->low_link = MIN(launches->low_link, link);
    launches->high_link = MAX(launches->high_link, link);
}

static void take_work(void *context, const struct found_event *work) {
    struct launches *launches = context;
    const struct found_event *call = TALLY_FIND(&launches->calls, struct found_event, work->event.link);
    if (!call)
        return;
    launches->count++;
    launches->total_ns += work->event.end_ns - work->event.start_ns;
    add_arrow(launches->scene, launches->arrows, call, work);
}

/* Returns 1, 0 if the event is none that launches or holds too many calls, or -1. */
static int find_calls(struct launches *launches, const struct found_event *found, struct error *err) {
    const struct zoom_event *event = &found->event;
    enum track_kind kind = found->track.kind;
    if (kind == TRACK_CALLS) {
        take_call(launches, found);
        return 1;
    }
    if (kind != TRACK_OPERATORS && kind != TRACK_ANNOTATIONS && kind != TRACK_PYTHON && kind != TRACK_PHASES)
        return 0;
    const page_list *blocks = zoom_blocks(launches->scene->process, ZOOM_CALLS, err);
    if (!blocks)
        return -1;
    size_t held = 0;
    LIST_EACH (block, blocks)
        held += block->first_start_ns < event->end_ns && block->last_start_ns >= event->start_ns;
    if (held > MAX_CALL_BLOCKS || !blocks->count)
        return 0;
    struct event_filter calls = {ZOOM_CALLS, event->start_ns, event->end_ns - 1, .take = take_call,
                                 .context = launches};
    return links_each(launches->scene, &calls, err) < 0 ? -1 : 1;
}

static int put_launched(struct scene *scene, const struct found_event *found, json_t *arrows, json_t *details,
                        struct error *err) {
    struct launches launches = {scene, arrows, &found->track, .low_link = UINT64_MAX};
    int status = find_calls(&launches, found, err);
    struct event_filter work = {ZOOM_GPU_EVENTS,    found->event.start_ns - CLOCK_SKEW_NS,
                                INT64_MAX,          launches.low_link,
                                launches.high_link, take_work,
                                &launches};
    if (status > 0 && launches.high_link && links_each(scene, &work, err) < 0)
        status = -1;
    json_object_set_new(details, "launched",
                        status > 0
                            ? json_pack("{sI sI}", "count", launches.count, "total_ns", launches.total_ns)
                            : json_null());
    tally_free(&launches.calls);
    return MIN(status, 0);
}

struct flow_points {
    struct flow_row items[MAX_FLOWS];
    size_t count;
};

static bool is_partner(const struct flow_points *own, const struct flow_row *flow) {
    for (const struct flow_row *point = own->items; point < own->items + own->count; point++)
        if (point->id == flow->id && point->category == flow->category && point->phase != flow->phase)
            return true;
    return false;
}

/* The points at the event's start; or, given those, their other ends. */
static int find_flows(struct scene *scene, const struct found_event *found, const struct flow_points *own,
                      struct flow_points *points, struct error *err) {
    struct cursor *cursor = cursor_open(scene->request->profile, scene->index, TABLE_FLOWS, CURSOR_BY_TIME);
    for (const struct flow_row *flow; points->count < (own ? own->count : MAX_FLOWS) &&
                                      (flow = cursor_next(cursor)) &&
                                      (own || flow->time_ns <= found->event.start_ns);)
        if (own ? is_partner(own, flow)
                : flow->time_ns == found->event.start_ns && flow->tid == found->track.numbers[0])
            points->items[points->count++] = *flow;
    return cursor_close(cursor, err);
}

static int add_flows(struct scene *scene, const struct found_event *found, json_t *arrows,
                     struct error *err) {
    struct flow_points own = {0}, others = {0};
    if (find_flows(scene, found, NULL, &own, err) < 0 || find_flows(scene, found, &own, &others, err) < 0)
        return -1;
    for (const struct flow_row *point = others.items; point < others.items + others.count; point++) {
        int64_t time_ns = zoom_clamp_ns(point->time_ns);
        AUTO(found_events_free) found_events ends = {0};
        if (links_around(scene, (struct track_key){found->track.kind, {point->tid}}, time_ns, time_ns + 1,
                         &ends, err) < 0)
            return -1;
        bool is_later = time_ns >= found->event.start_ns;
        if (ends.count)
            add_arrow(scene, arrows, is_later ? found : ends.items, is_later ? ends.items : found);
    }
    return 0;
}

int arrows_put(struct scene *scene, const struct found_event *found, const found_events *chain,
               json_t *details, struct error *err) {
    json_auto_t *arrows = json_array();
    json_object_set(details, "arrows", arrows);
    enum track_kind kind = found->track.kind;
    const struct found_event *inner = found;
    LIST_EACH (outer, chain) {
        if ((inner->track.kind != TRACK_STREAM && inner->track.kind != TRACK_CALLS) ||
            (outer->track.kind != TRACK_CALLS && outer->track.kind != TRACK_OPERATORS))
            break;
        add_arrow(scene, arrows, outer, inner);
        inner = outer;
    }
    if ((kind == TRACK_OPERATORS || kind == TRACK_RANGES) && add_flows(scene, found, arrows, err) < 0)
        return -1;
    return put_launched(scene, found, arrows, details, err);
}
