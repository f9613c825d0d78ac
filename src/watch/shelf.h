#pragma once

/* The folder of `gputap watch`. Each incident is a folder with a note and two profiles. Only those three are
 * ever removed, and only from a folder whose note bears its name. */

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define INCIDENT_NOTE "incident.json"
#define INCIDENT_CAPTURE "capture"
#define INCIDENT_BEFORE "before"

struct shelf {
    const char *path;
    int fd; /* holds the lock that keeps a second watch out */
    int64_t max_bytes;
};

int shelf_open(struct shelf *shelf, const char *path, int64_t max_bytes, struct error *err);
/* While incidents take over half of the budget, removes the oldest and gives its name, which the caller
 * frees. Else NULL, and in `room_ret` what the next may write. */
char *shelf_remove_oldest(const struct shelf *shelf, int64_t *room_ret);
/* Makes an incident's folder, with this note. Returns its path, which the caller frees. */
char *shelf_add(const struct shelf *shelf, const char *trigger, json_t *note, struct error *err);
/* For an incident that has no profile. */
void shelf_remove(const char *incident_path);
