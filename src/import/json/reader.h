#pragma once

/* Reads JSON of any size in fixed memory. Walk down to the large arrays, then take their items whole:
 *
 *     json_reader_enter(reader);
 *     for (struct json_text key; json_reader_next(reader, &key);)
 *         if (json_text_is(key, "rows") && json_reader_enter(reader))
 *             while (json_reader_next(reader, NULL))
 *                 add_row(json_reader_take(reader));
 *
 * Damage is mended and counted. After an error, every container ends and every value is absent, so only
 * json_reader_close needs a check. */

#include "import/importer.h"
#include "import/json/scan.h"
#include "import/json/window.h"

struct json_reader {
    struct json_window window;
    struct json_buffer key, mended;
    struct json_fault faults[JSON_DAMAGE_COUNT];
    int64_t
        searched_until; /* the byte up to which the mender has looked in vain for a valid value to go on */
    int depth;
    char closers[JSON_MAX_DEPTH + 1]; /* by depth; outside all containers there is none */
    bool wants_comma;
    bool has_value;   /* it stands at one that nothing has consumed */
    bool is_unopened; /* that is a record whose brace is missing */
};

/* It stands at the first value. `err` takes any later error. `record_keys` is as in json_source. */
void json_reader_open(struct json_reader *reader, struct input *input, const char *const *record_keys,
                      struct error *err);
void json_reader_open_source(struct json_reader *reader, struct json_source source, struct error *err);
/* Gives a warning for each kind of damage, unless `import` is NULL. Returns -1 after an error. */
int json_reader_close(struct json_reader *reader, struct import *import);

/* Of the value that it stands at. */
enum json_kind json_reader_kind(struct json_reader *reader);
/* Goes into that value if it is an object or an array. */
bool json_reader_enter(struct json_reader *reader);
/* Goes to the container's next value, past one that was not consumed. At the container's end it leaves it and
 * returns false. key_ret may be NULL; the key holds until the next call of this function. */
bool json_reader_next(struct json_reader *reader, struct json_text *key_ret);
/* The same in an array, or outside all containers, where anything but an object or an array is junk. */
bool json_reader_next_record(struct json_reader *reader);
/* Consumes the value. It holds until the reader's next call, and is absent if it breaks off. */
struct json_text json_reader_take(struct json_reader *reader);
/* The same, but it also mends paths that are valid only by chance: see raw_path.h. */
struct json_text json_reader_take_with_paths(struct json_reader *reader);

/* The rest is for a caller that looks into the window itself. */

static inline bool json_reader_expects_paths(const struct json_reader *reader) {
    return reader->faults[JSON_DAMAGE_ESCAPE].count;
}

/* Steps over the value, which is known to be valid and of this size. */
void json_reader_consume(struct json_reader *reader, size_t size);
/* Takes the value to be outside all containers, since those were cut off. */
void json_reader_leave_all(struct json_reader *reader);
/* input_read, as a json_source has it. */
ssize_t json_read_input(void *input, void *buffer, size_t size, struct error *err);
