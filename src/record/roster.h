#pragma once

/* Which processes a capture records: those named, and their descendants that run Python or use a GPU. */

#include "attach/family.h"
#include "record/target.h"

typedef LIST(struct process) process_list;

/* Zero it, then set the first three. */
struct roster {
    struct spool *spool;
    const struct target_settings *settings;
    struct manifest *manifest; /* takes the warnings */

    LIST(struct target *) targets; /* in the order of the spool's streams */
    struct family family;
    pid_list seen_before, refused;
    bool warned_of_limit;
};

/* Takes over the process, and records it whatever it runs. */
void roster_add(struct roster *roster, struct process process);
/* Adds descendants that have become worth recording. Unless `eager`, only those that the call before saw
 * too, so that a job that forks all the time does not fill the profile. */
void roster_refresh(struct roster *roster, bool eager);
/* The targets must have been told to stop. */
void roster_join(struct roster *roster);
/* Moves what the joined targets know into the manifest. */
void roster_finish(struct roster *roster);
/* Saves the manifest as it stands, for a capture that never finishes. */
int roster_save_manifest(struct roster *roster, struct error *err);
void roster_free(struct roster *roster);
