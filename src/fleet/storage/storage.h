#pragma once

/* Where the server keeps profiles: docs/storage.md. Any thread may call these. */

#include "serve/route.h"

struct fleet;

/* In the state folder. Whatever storage does not know in them, it removes. */
#define CACHE_FOLDER "cache"
#define INCOMING_FOLDER "incoming"

/* Each is 0 for its default. */
struct storage_limits {
    int64_t cache_bytes, part_bytes, capture_bytes, agent_bytes_per_second;
};

extern const struct service storage_service;
extern const char storage_tables[];

/* Before dispatch opens, and after it closes. */
int storage_open(struct fleet *fleet, struct error *err);
void storage_close(struct fleet *fleet);
/* The work in the background, which changes the list of captures: after dispatch opens, and before it closes.
 */
int storage_start(struct fleet *fleet, struct error *err);
void storage_stop(struct fleet *fleet);
void storage_measure(struct fleet *fleet);

/* Whether the node's part is durable. */
bool storage_has_part(struct fleet *fleet, const char *capture, const char *instance);

/* For a capture that the catalogue has as not yet published. If the store has its record all the same, the
 * catalogue is an older backup. Then this forgets its parts, leaves it to be recovered whole, and gives 1. */
int storage_yield_to_record(struct fleet *fleet, const char *capture, struct error *err);

/* Joins the stored parts of `instances` into the capture's profile, and makes it visible. It may take
 * seconds. description: {name, created_by, instances: [ids], warnings: [texts, such as for each missing
 * node]} That is kept beside the parts, and gives the capture back if the catalogue is lost. It fills in an
 * empty `manifest`, which needs freeing either way, and gives the stored bytes, or -1. Asking again is
 * harmless. If the error's number is EAGAIN, the store is down or a disk is full: nothing is lost, so ask
 * again soon. */
int64_t storage_publish(struct fleet *fleet, const char *capture, const json_t *description,
                        struct manifest *manifest, struct error *err);

/* Hides the capture's profile and parts at once, if it has any, and deletes them in the background. It may be
 * part of a catalogue_begin. */
int storage_remove(struct fleet *fleet, const char *capture, struct error *err);
