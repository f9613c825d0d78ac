#pragma once

/* Streaming decoders of the compressions that traces come in. */

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct unpack_buffers {
    const char *in;
    size_t in_size;
    char *out;
    size_t out_size;
};

struct unpacker {
    const char *name;
    const char *magic;
    void *(*start)(struct error *err); /* NULL on failure */
    /* Advances both buffers. Returns what is wrong with the data, or NULL. */
    const char *(*step)(void *state, struct unpack_buffers *buffers);
    /* Whether the data may end here. */
    bool (*is_whole)(const void *state);
    void (*end)(void *state);
};

/* NULL for bytes that are not compressed. */
const struct unpacker *unpacker_find(const char *head, size_t size);
