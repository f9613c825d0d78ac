#include "import/json/take.h"

#include "base/cleanup.h"
#include "import/json/raw_path.h"

#include <sys/param.h>

/* How far past a valid value its true end is looked for. */
#define MAX_FURTHER_BYTES 4096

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
                           .expects_paths = json_reader_expects_paths(reader),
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

static struct json_text take_valid(struct json_window *window, const char *end) {
    struct json_text text = {window_bytes(window), end - window_bytes(window)};
    window->at += text.size;
    return text;
}

/* Only what follows a string or a number shows that it is whole. */
static bool is_whole(const char *start, const char *end, enum mend_place place) {
    char next = *json_skip_space(end);
    return *start == '{' || *start == '[' ||
           (place == MEND_KEY ? next == ':' : next == ',' || next == ']' || next == '}');
}

static bool ends_in_string(const char *start, const char *end) {
    while (end > start && json_is_one_of(end[-1], "}] \t"))
        end--;
    return end > start && end[-1] == '"';
}

/* The valid {"name": "f("} may be only the start of {"name": "f("}")"}. True if the mender finds it so. */
static bool goes_on(struct mender *mender, const char *end, enum mend_place place) {
    mender->max_bytes = end - mender->start + MAX_FURTHER_BYTES;
    return *mender->start != '"' && ends_in_string(mender->start, end) &&
           !mend_container_may_end(mender, end) && mend_value(mender, place) == MEND_WHOLE &&
           mender->at > end && mend_container_may_end(mender, mender->at);
}

/* What it gives must not depend on where the window ends, so it reads on whenever that could matter. */
struct json_text reader_take_at(struct json_reader *reader, enum mend_place place) {
    struct json_window *window = &reader->window;
    for (;;) {
        const char *start = window_bytes(window), *end = start;
        size_t size = window_size(window);
        bool is_final = window->ended || size > JSON_MAX_VALUE_BYTES + LOOK_BYTES;
        bool is_valid = !reader->is_unopened && json_scan(&end, JSON_MAX_DEPTH - reader->depth);
        struct mender mender = reader_start_mender(reader, size);
        if (is_valid && end - start <= JSON_MAX_VALUE_BYTES && is_whole(start, end, place)) {
            int64_t byte = window->bytes_before + (int64_t)window->at;
            bool is_longer = byte >= reader->searched_until && goes_on(&mender, end, place);
            if (is_final || !mender.saw_end) {
                reader->searched_until = MAX(reader->searched_until, byte + (mender.at - start));
                return is_longer ? finish_mending(reader, &mender, MEND_WHOLE) : take_valid(window, end);
            }
        } else if (is_final || start + size - json_skip_space(end) > JSON_SCAN_SLACK) {
            enum mend_result result =
                reader->is_unopened ? mend_unopened_object(&mender) : mend_value(&mender, place);
            if (is_final || !mender.saw_end)
                return finish_mending(reader, &mender, result);
        }
        window_fill(window, MIN(2 * size + 1, JSON_MAX_VALUE_BYTES + 2 * LOOK_BYTES));
    }
}

struct json_text json_reader_take_with_paths(struct json_reader *reader) {
    struct json_text text = json_reader_take(reader);
    if (!text.size || text.at == reader->mended.bytes)
        return text;
    const char *at = text.at, *end = at + text.size;
    struct json_text path = raw_path_find(at, end, json_reader_expects_paths(reader));
    if (!path.size)
        return text;
    reader->window.at -= text.size;
    struct mender mender = reader_start_mender(reader, text.size);
    for (; path.size; path = raw_path_find(at, end, true)) {
        mend_note(&mender, JSON_DAMAGE_ESCAPE, memchr(path.at, '\\', path.size));
        json_buffer_add(mender.out, at, path.at - 1 - at);
        mend_write_string(&mender, path.at, path.at + path.size, false);
        at = path.at + path.size + 1;
    }
    json_buffer_add(mender.out, at, end - at);
    mender.at = end;
    return finish_mending(reader, &mender, MEND_WHOLE);
}
