#pragma once

#include "base/error.h"
#include "store/manifest.h"

/* Turns the spool in a folder into summaries and part files, and lists them in the manifest's `tables`. A
 * spool file goes once its rows are summarised and in part files, and at every instant the folder opens with
 * all of its rows. */
int convert_spool(int dir_fd, const char *path, struct manifest *manifest, struct error *err);
