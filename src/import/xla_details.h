#pragma once

/* XLA's account of a kernel or copy, as in "regs:32 static_shared:0 grid:8,1,1 block:256,1,1". Its Chrome
 * traces and its XPlanes hold the same text. */

#include "store/rows.h"

/* What follows a key such as "grid:", or "" if it is missing. */
const char *xla_detail(const char *details, const char *key);
/* 0 if it has no size. */
uint64_t xla_detail_bytes(const char *details);
/* Sets the resources and the size, as far as the text has them. */
void xla_read_details(const char *details, struct gpu_event_row *row);
