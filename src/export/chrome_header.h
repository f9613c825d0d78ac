#pragma once

#include "export/timeline.h"

/* The keys of a Chrome trace that come before its events, each with a comma after it. */
void chrome_write_header(const struct export_job *job, struct export_clock clock, FILE *out);
