#pragma once

/* Reads a run of clean events on several threads. The input is cut into chunks where an event seems to begin;
 * they are skimmed side by side, and added in the file's order, which proves each cut right. */

#include "import/chrome/trace.h"
#include "import/json/reader.h"

/* The reader stands at an event, and is left at the first that is not clean or is the last. What was read
 * ahead is then in its window. */
void pipeline_run(struct json_reader *reader, struct trace *trace);
