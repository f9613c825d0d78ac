#pragma once

/* The part of a stream that is in memory, and where in the stream it lies. */

#include "base/error.h"
#include "import/json/damage.h"
#include "import/json/text.h"

#include <sys/types.h>

struct json_source {
    /* Like input_read. */
    ssize_t (*read)(void *context, void *buffer, size_t size, struct error *err);
    void *context;
    size_t block_bytes; /* to read at once; what is read from the bytes does not depend on it */
    /* May be NULL. The keys of the file's records, the most telling first, then NULL. They show where a
     * damaged record ends. */
    const char *const *record_keys;
};

struct json_window {
    struct json_source source;
    struct json_buffer held;
    size_t at;            /* the first byte that is not yet consumed */
    int64_t bytes_before; /* those held */
    size_t counted;       /* `lines` is the number of line ends before this byte */
    int64_t lines;
    bool ended, failed;
    struct error *err;
};

static inline const char *window_bytes(const struct json_window *window) {
    return window->held.bytes + window->at;
}

static inline size_t window_size(const struct json_window *window) {
    return window->held.size - window->at;
}

/* Whether so many bytes are there, after reading on if need be. That moves them. */
bool window_fill(struct json_window *window, size_t size);
/* Reads from the source, past the window, and adds to the buffer. */
void window_read_block(struct json_window *window, struct json_buffer *buffer, size_t size);
/* Of the byte that lies so far into the window. */
struct json_place window_place(struct json_window *window, size_t offset);
/* Ends it, once `err` is set. */
void window_fail(struct json_window *window);
/* Empties it, and has it go on at this place. */
void window_restart(struct json_window *window, struct json_place place);

/* A byte so far into the window, or -1. */
static inline int window_peek(struct json_window *window, size_t offset) {
    if (offset >= window_size(window) && !window_fill(window, offset + 1))
        return -1;
    return (unsigned char)window_bytes(window)[offset];
}
