#pragma once

/* Finds events by their number, their link, or their place on a thread. */

#include "serve/timeline/scene.h"

typedef LIST(struct found_event) found_events;

static inline void found_events_free(found_events *events) {
    free(events->items);
}

/* Opens the scene of the parameter `track`, and finds its `event`. */
int request_event(struct request *request, struct scene *scene, struct found_event *found_ret,
                  struct error *err);

struct event_filter {
    enum zoom_source source;
    int64_t first_start_ns, last_start_ns;
    uint64_t low_link, high_link; /* 0 for any event */
    void (*take)(void *context, const struct found_event *found);
    void *context;
};

/* In order of start. */
int links_each(struct scene *scene, const struct event_filter *filter, struct error *err);
/* The last outermost event with that link to start by then, that is no wait. Returns 1, 0 if there is none,
 * or -1. */
int links_last(struct scene *scene, enum zoom_source source, uint64_t link, int64_t by_ns,
               struct found_event *found_ret, struct error *err);
/* Appends the track's events that touch the time, from the innermost row outward. They have no links. */
int links_around(struct scene *scene, struct track_key track, int64_t from_ns, int64_t to_ns,
                 found_events *events, struct error *err);
