#pragma once

/* The agent's folder: a folder for the capture that it works on, and the ids of those that it has recorded.
 */

#include "base/error.h"

#include <stdbool.h>

/* Within a capture's folder. It is whole once it has this name. */
#define PART_FOLDER "part"
/* Holds the minute before the last capture that a watch asked for, under that capture's id. */
#define RECENT_FOLDER "recent"

struct state {
    char *path;
    int fd; /* holds the lock that keeps a second agent out */
};

/* It needs state_close even if it fails. */
int state_open(struct state *state, const char *parent_path, struct error *err);
void state_close(struct state *state);

/* Removes the folders of all captures but one, which may be "". */
void state_keep_only(const struct state *state, const char *capture);
bool state_was_recorded(const struct state *state, const char *capture);
void state_note_recorded(const struct state *state, const char *capture);
