#include "serve/timeline/links.h"

int request_event(struct request *request, struct scene *scene, struct found_event *found_ret,
                  struct error *err) {
    AUTO(track_ids_free) track_ids ids = {0};
    int64_t number = 0;
    if (request_tracks(request, "track", &ids, err) < 0 || request_require(request, "event", err) < 0 ||
        request_integer(request, "event", 0, INT64_MAX, &number, err) < 0 ||
        scene_open(scene, request, ids.items->process, err) < 0)
        return -1;
    enum zoom_source source = track_source(ids.items->key.kind);
    AUTO(track_choice_free) struct track_choice choice = {0};
    if (scene_choose(scene, source, &ids, GPU_MEANS_STREAMS, &choice, err) < 0)
        return -1;
    const page_list *blocks = zoom_blocks(scene->process, source, err);
    LIST_EACH (page, blocks) {
        struct zoom_block block;
        if (!choice.wanted || !block_holds(page, number))
            continue;
        if (scene_read_block(scene, page, &block, err) < 0)
            return -1;
        for (const struct zoom_event *event = block.own; event < block.end; event++)
            if (event->row == number && choice.wanted[event->track]) {
                *found_ret = (struct found_event){track_at(choice.tracks, event->track)->key, *event};
                return 0;
            }
    }
    request_refuse(request, STATUS_NOT_FOUND, err,
                   "the track %s has no event %jd; use a number that a tile or a search gives",
                   track_id_text(ids.items).text, (intmax_t)number);
    return -1;
}

static bool passes(const struct event_filter *filter, int64_t first_ns, int64_t last_ns, uint64_t low_link,
                   uint64_t high_link) {
    return first_ns <= filter->last_start_ns && last_ns >= filter->first_start_ns &&
           (!filter->high_link || (low_link <= filter->high_link && high_link >= filter->low_link));
}

int links_each(struct scene *scene, const struct event_filter *filter, struct error *err) {
    const page_list *blocks = zoom_blocks(scene->process, filter->source, err);
    if (!blocks)
        return -1;
    const struct tally *tracks = zoom_tracks(scene->process, filter->source, err);
    LIST_EACH (page, blocks) {
        struct zoom_block block;
        if (!passes(filter, page->first_start_ns, page->last_start_ns, page->low_link, page->high_link))
            continue;
        if (scene_read_block(scene, page, &block, err) < 0)
            return -1;
        for (const struct zoom_event *event = block.own; event < block.end; event++)
            if (passes(filter, event->start_ns, event->start_ns, event->link, event->link))
                filter->take(filter->context,
                             &(struct found_event){track_at(tracks, event->track)->key, *event});
    }
    return 0;
}

/* A driver call shares the id of the runtime call around it, which is the one to name. */
static void keep_last(void *context, const struct found_event *found) {
    struct found_event *last = context;
    if (found->event.class != WORK_SYNC && (!last->event.link || found->event.start_ns > last->event.end_ns))
        *last = *found;
}

int links_last(struct scene *scene, enum zoom_source source, uint64_t link, int64_t by_ns,
               struct found_event *found_ret, struct error *err) {
    found_ret->event.link = 0;
    struct event_filter filter = {source, INT64_MIN, by_ns, link, link, keep_last, found_ret};
    if (link && links_each(scene, &filter, err) < 0)
        return -1;
    return found_ret->event.link != 0;
}

int links_around(struct scene *scene, struct track_key track, int64_t from_ns, int64_t to_ns,
                 found_events *events, struct error *err) {
    enum zoom_source source = track_source(track.kind);
    track_ids ids = {&(struct track_id){scene->index, track}, 1, 1};
    AUTO(track_choice_free) struct track_choice choice = {0};
    AUTO(slice_merger_free) struct slice_merger merger = {0};
    if (scene_choose(scene, source, &ids, GPU_MEANS_ITSELF, &choice, err) < 0 ||
        (choice.wanted &&
         zoom_merge(scene->process, &(struct zoom_view){source, choice.wanted, from_ns, to_ns}, &merger,
                    err) < 0))
        return -1;
    LIST_EACH (rows, &merger.tracks)
        for (size_t depth = rows->count; depth--;)
            LIST_EACH (slice, &rows->items[depth])
                if (zoom_touches(slice->start_ns, slice->start_ns + slice->duration_ns, from_ns, to_ns))
                    *LIST_APPEND(events) = (struct found_event){track, event_of_slice(slice)};
    return 0;
}
