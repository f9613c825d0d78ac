#pragma once

/* What the parts of `gputap server` share. */

#include "fleet/hub/access.h"
#include "fleet/hub/audit.h"
#include "fleet/hub/catalogue.h"
#include "fleet/hub/metrics.h"
#include "fleet/kube/kube.h"
#include "fleet/storage/storage.h"
#include "serve/library.h"
#include "serve/route.h"

struct fleet_options {
    const char *data;  /* a folder, or s3://BUCKET/PREFIX */
    const char *state; /* a folder that exists, and that no other server uses */
    const char *tokens_file;
    int64_t keep_days, keep_bytes; /* 0 is no limit */
    struct storage_limits limits;
    struct kube_options kube;
};

struct fleet {
    struct fleet_options options;
    struct event_base *events; /* the loop. Any thread may add a timer to it, or make an event active. */
    struct crowd *crowd;
    struct posts *posts;
    struct catalogue *catalogue;
    struct access *access;
    struct metrics *metrics;
    /* The open profiles. Storage sets its `shelf`, and calls library_drop for a profile that it removes. */
    struct library *library;
    struct storage *storage;
    struct kube *kube;
    struct dispatch *dispatch;
};

/* A row of the table in hub/parts.c. Any field may be NULL. Parts are opened in the table's order, before
 * the loop runs. They are closed in reverse, if they were opened, once the loop and the routes have ended. */
struct fleet_part {
    const struct service *service; /* a route here hides one of `view` with the same method and path */
    const char *tables;            /* its share of the catalogue's first version, as SQL */
    int (*open)(struct fleet *fleet, struct error *err);
    void (*close)(struct fleet *fleet);
    void (*measure)(struct fleet *fleet); /* sets its gauges; on the loop, before /metrics is written */
};

extern const struct fleet_part fleet_parts[];
extern const size_t fleet_part_count;

/* Has the loop call `run` soon. Any thread may ask, and calls are made in the order of asking. Those still
 * due when the server ends are made before the parts are closed; later ones are dropped. */
void fleet_post(struct fleet *fleet, void (*run)(struct fleet *fleet, void *context), void *context);
