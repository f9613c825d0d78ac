#pragma once

/* manifest.json, to and from struct manifest. */

#include "base/error.h"
#include "store/manifest.h"

#define MANIFEST_FILE "manifest.json"
#define MANIFEST_DRAFT_FILE "manifest.new"
#define MAX_MANIFEST_BYTES (128 << 20)
#define MAX_MANIFEST_PROCESSES 65536

enum profile_state {
    PROFILE_RECORDING,  /* the manifest may lack end times and counts; rows are in the spool */
    PROFILE_CONVERTING, /* the capture is over; rows are in the spool, in part files, or in both */
    PROFILE_COMPLETE,
};

/* Replaces the file atomically. */
int manifest_save(int dir_fd, const struct manifest *manifest, enum profile_state state, struct error *err);
/* An error's message continues "cannot open PATH: ". The manifest needs freeing either way. */
int manifest_load(int dir_fd, struct manifest *manifest, enum profile_state *state_ret, struct error *err);
