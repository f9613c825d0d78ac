#pragma once

#include "record/capture.h"

/* On a terminal one line that is redrawn; elsewhere a line for each stage. */
void progress_show(const struct capture_progress *progress);
/* Before anything else is printed. */
void progress_clear(void);
