#pragma once

#include "record/probe_rows.h"

/* For `--step-at nvtx:NAME`: the NVTX reader tells of each range that it stores, once that has ended. */
void steps_see_range(struct probe_rows *rows, const struct span_row *range);
