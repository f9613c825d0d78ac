#include "import/json/window.h"

#include "import/json/scan.h"

#include <string.h>

void window_read_block(struct json_window *window, struct json_buffer *buffer, size_t size) {
    char *room = json_buffer_reserve(buffer, size);
    ssize_t got = window->ended ? 0 : window->source.read(window->source.context, room, size, window->err);
    window->failed |= got < 0;
    window->ended = got < (ssize_t)size;
    buffer->size += got < 0 ? 0 : got;
    memset(buffer->bytes + buffer->size, 0, 1 + JSON_PADDING);
}

struct json_place window_place(struct json_window *window, size_t offset) {
    window->lines += json_count_lines(window->held.bytes + window->counted, window->at - window->counted);
    window->counted = window->at;
    return (struct json_place){window->lines + json_count_lines(window_bytes(window), offset) + 1,
                               window->bytes_before + window->at + offset + 1};
}

void window_fail(struct json_window *window) {
    window->failed = window->ended = true;
    window->at = window->held.size;
}

void window_restart(struct json_window *window, struct json_place place) {
    window->lines = place.line - 1;
    window->bytes_before = place.byte - 1;
    window->at = window->counted = window->held.size = 0;
}

bool window_fill(struct json_window *window, size_t size) {
    size_t kept = window_size(window), block = window->source.block_bytes;
    if (kept < size && !window->ended) {
        const char *rest = window_bytes(window);
        window_restart(window, window_place(window, 0));
        memmove(window->held.bytes, rest, kept);
        window->held.size = kept;
        window_read_block(window, &window->held, size - kept > block ? size - kept : block);
    }
    return window_size(window) >= size;
}
