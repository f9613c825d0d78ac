#pragma once

#include "import/import.h"
#include "record/capture.h"

#include <jansson.h>

/* On a terminal one line that is redrawn; elsewhere a line for each stage. */
void progress_show(const struct capture_progress *progress);
/* A server's capture. On a terminal a redrawn line for each node; elsewhere a line for each stage. */
void progress_show_nodes(const json_t *capture);
/* For a terminal only. */
void progress_show_import(enum import_stage stage, int64_t done_bytes, int64_t all_bytes);
/* Before anything else is printed. */
void progress_clear(void);
