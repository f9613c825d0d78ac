#pragma once

#include "import/json/reader.h"

#include <jansson.h>

struct memory {
    const char *at;
    size_t size;
};

struct json_source source_of(struct memory *memory, size_t block_bytes);
/* The tree of the value that the reader stands at. It streams so many levels, and takes the rest whole. */
json_t *read_tree(struct json_reader *reader, int levels);

/* Aborts unless the reader agrees with jansson on what both can read, and the Chrome importer gives the same
 * for any size of block, with skimming and without. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
