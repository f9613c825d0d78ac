#pragma once

/* What a trace says beside its events. Any of it may come after them. */

#include "import/json/reader.h"

enum header_field {
    HEADER_RANK,
    HEADER_WORLD_SIZE,
    HEADER_BASE_TIME,
    HEADER_HOST,
    HEADER_DEVICES,
    HEADER_COUNT
};

/* Each field as compact JSON, empty if it is unknown. Zero is the empty header. */
struct header {
    struct json_buffer fields[HEADER_COUNT];
};

/* Takes the reader's value if the key is one of a header's. */
void header_read_member(struct header *header, struct json_text key, struct json_reader *reader);
/* Whether the two cannot be of one process on one clock. */
bool header_differs(const struct header *left, const struct header *right);
/* Moves over what `into` lacks, and frees `from`. */
void header_merge(struct header *into, struct header *from);
void header_apply(const struct header *header, struct sink *sink);
void header_free(struct header *header);
