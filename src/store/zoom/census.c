#include "store/zoom/census.h"

#include "base/cleanup.h"

#include <sys/param.h>

#define MAX_NAMES 262144
#define MAX_CANDIDATES 262144
/* A name is rare if it has at most so many events on its track... */
#define RARE_COUNT 64
/* ...and all names that are as rare or rarer have at most this share of them, within these bounds. */
#define RARE_SHARE 100
#define LEAST_RARE_EVENTS 8
#define MOST_RARE_EVENTS 4096

static uint64_t key_of(uint32_t track, uint32_t name) {
    return (uint64_t)track << 32 | name;
}

static const struct zoom_name_row *find_name(const struct census *census, const struct zoom_event *event) {
    uint64_t key = key_of(event->track, event->name);
    return TALLY_FIND(&census->names, struct zoom_name_row, key);
}

static void add_candidate(struct census *census, const struct zoom_event *event) {
    *LIST_APPEND(&census->candidates) = *event;
    if (census->candidates.count < MAX_CANDIDATES)
        return;
    size_t kept = 0;
    LIST_EACH (candidate, &census->candidates)
        if (find_name(census, candidate)->count <= RARE_COUNT)
            census->candidates.items[kept++] = *candidate;
    census->candidates.count = kept;
    census->is_full = kept > MAX_CANDIDATES - MAX_CANDIDATES / 8;
}

void census_add(struct census *census, const struct zoom_event *events, size_t count) {
    if (census->source == ZOOM_COUNTERS || census->source == ZOOM_STEPS)
        return;
    for (const struct zoom_event *event = events; event < events + count; event++) {
        uint32_t name =
            census->names.rows.count < MAX_NAMES || find_name(census, event) ? event->name : ZOOM_OTHER_NAMES;
        uint64_t key = key_of(event->track, name);
        struct zoom_name_row *row = TALLY_ROW(&census->names, struct zoom_name_row, key);
        if (!row->count)
            *row = (struct zoom_name_row){0,   event->start_ns, event->start_ns, census->source, event->track,
                                          name};
        row->first_start_ns = MIN(row->first_start_ns, event->start_ns);
        row->last_start_ns = MAX(row->last_start_ns, event->start_ns);
        if (++row->count <= RARE_COUNT && name != ZOOM_OTHER_NAMES && !census->is_full &&
            event->depth < ZOOM_MAX_DEPTH && !source_is_sampled(census->source))
            add_candidate(census, event);
    }
}

static int compare_counts(const void *left, const void *right) {
    const struct zoom_name_row *a = *(const void *const *)left, *b = *(const void *const *)right;
    return compare_numbers(a->count, b->count);
}

/* For each track, the least count of a name that is not rare. */
static int64_t *find_common_counts(const struct census *census, const struct row_list *tracks) {
    AUTO_FREE int64_t *room = must_calloc(tracks->count, sizeof *room);
    int64_t *common = must_calloc(tracks->count, sizeof *common);
    for (size_t i = 0; i < tracks->count; i++) {
        int64_t events = ((const struct zoom_track_row *)tracks->items)[i].events;
        room[i] = MAX(LEAST_RARE_EVENTS, MIN(events / RARE_SHARE, MOST_RARE_EVENTS));
        /* Where no name is common, none is rare. */
        room[i] = MIN(room[i], events / 2);
        common[i] = RARE_COUNT + 1;
    }
    size_t count = census->names.rows.count;
    AUTO_FREE const struct zoom_name_row **names = must_calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        names[i] = (const struct zoom_name_row *)census->names.rows.items + i;
    rows_sort(names, count, sizeof(void *), compare_counts);
    for (size_t i = 0; i < count; i++)
        if ((room[names[i]->track] -= names[i]->count) < 0)
            common[names[i]->track] = MIN(common[names[i]->track], names[i]->count);
    return common;
}

void census_finish(struct census *census, const struct row_list *tracks, slice_list *rare,
                   struct row_list *names) {
    AUTO_FREE int64_t *common = find_common_counts(census, tracks);
    LIST_EACH (event, &census->candidates)
        if (find_name(census, event)->count < common[event->track])
            *LIST_APPEND(rare) = slice_of_event(census->source, event);
    *names = tally_take_rows(&census->names);
    census_free(census);
}

void census_free(struct census *census) {
    tally_free(&census->names);
    free(census->candidates.items);
    *census = (struct census){0};
}
