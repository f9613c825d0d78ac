#include "import/json/take.h"

#include "base/cleanup.h"

#include <sys/param.h>

void reader_note(struct json_reader *reader, enum json_damage kind, size_t offset) {
    if (!reader->faults[kind].count++)
        reader->faults[kind].first = window_place(&reader->window, offset);
}

static void refuse(struct json_reader *reader, const char *what, int limit, const char *unit) {
    struct json_window *window = &reader->window;
    AUTO_FREE char *place = json_place_text(window_place(window, 0));
    if (!window->failed)
        error_set(
            window->err,
            "the value at %s %s than %d %s, which is the limit; remove it from the file, or record again",
            place, what, limit, unit);
    window_fail(window);
}

void reader_refuse_depth(struct json_reader *reader) {
    refuse(reader, "has deeper nesting", JSON_MAX_DEPTH, "levels");
}

struct mender reader_start_mender(struct json_reader *reader, size_t size) {
    struct json_window *window = &reader->window;
    reader->mended.size = 0;
    return (struct mender){.start = window_bytes(window),
                           .at = window_bytes(window),
                           .end = window_bytes(window) + MIN(size, window_size(window)),
                           .record_keys = window->source.record_keys,
                           .depth_left = JSON_MAX_DEPTH - reader->depth,
                           .out = &reader->mended};
}

static struct json_text finish_mending(struct json_reader *reader, const struct mender *mender,
                                       enum mend_result result) {
    const char *start = mender->start;
    if (result == MEND_TOO_DEEP) {
        reader_refuse_depth(reader);
    } else if (result == MEND_TOO_LONG) {
        refuse(reader, "has a longer string", JSON_MAX_STRING_BYTES >> 20, "MiB");
    } else if (mender->at - start > JSON_MAX_VALUE_BYTES) {
        refuse(reader, "is larger", JSON_MAX_VALUE_BYTES >> 20, "MiB");
    } else if (result == MEND_CUT) {
        reader_note(reader, JSON_DAMAGE_CUT_ENTRY, 0);
        reader->window.at += mender->at - start;
    } else {
        for (enum json_damage kind = 0; kind < JSON_DAMAGE_COUNT; kind++)
            if (mender->faults[kind].count) {
                reader_note(reader, kind, mender->faults[kind].first - start);
                reader->faults[kind].count += mender->faults[kind].count - 1;
            }
        reader->window.at += mender->at - start;
        return (struct json_text){reader->mended.bytes, reader->mended.size};
    }
    return (struct json_text){0};
}

/* Only what follows a string or a number shows that it is whole. */
static bool is_whole(const char *start, const char *end, enum mend_place place) {
    char next = *json_skip_space(end);
    return *start == '{' || *start == '[' ||
           (place == MEND_KEY ? next == ':' : next == ',' || next == ']' || next == '}');
}

/* What it gives must not depend on where the window ends, so it reads on whenever that could matter. */
struct json_text reader_take_at(struct json_reader *reader, enum mend_place place, bool trusts_valid) {
    struct json_window *window = &reader->window;
    for (;;) {
        const char *start = window_bytes(window), *end = start;
        size_t size = window_size(window);
        bool is_valid = trusts_valid && json_scan(&end, JSON_MAX_DEPTH - reader->depth);
        if (is_valid && end - start <= JSON_MAX_VALUE_BYTES && is_whole(start, end, place)) {
            window->at += end - start;
            return (struct json_text){start, end - start};
        }
        bool is_final = window->ended || size > JSON_MAX_VALUE_BYTES + LOOK_BYTES;
        if (is_final || start + size - json_skip_space(end) > JSON_SCAN_SLACK) {
            struct mender mender = reader_start_mender(reader, size);
            enum mend_result result =
                reader->is_unopened ? mend_unopened_object(&mender) : mend_value(&mender, place);
            if (is_final || !mender.saw_end)
                return finish_mending(reader, &mender, result);
        }
        window_fill(window, MIN(2 * size + 1, JSON_MAX_VALUE_BYTES + 2 * LOOK_BYTES));
    }
}
