#pragma once

/* The reader's own part that gets one value whole: into the window, within the limits, and mended. */

#include "import/json/mend.h"
#include "import/json/reader.h"

/* How far the reader looks to tell what a byte begins. */
#define LOOK_BYTES 256

/* Consumes the value at the window's start. */
struct json_text reader_take_at(struct json_reader *reader, enum mend_place place);
/* On the window's first bytes. */
struct mender reader_start_mender(struct json_reader *reader, size_t size);
/* Counts damage that lies so far into the window. */
void reader_note(struct json_reader *reader, enum json_damage kind, size_t offset);
void reader_refuse_depth(struct json_reader *reader);
