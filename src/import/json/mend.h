#pragma once

/* Rewrites one damaged value as valid JSON, so that no other code has to know of damage. */

#include "import/json/damage.h"
#include "import/json/text.h"

enum mend_result {
    MEND_WHOLE,
    MEND_CUT, /* the value breaks off at `at` */
    MEND_TOO_DEEP,
    MEND_TOO_LONG,
};

/* Where a value stands, which tells what may follow it. */
enum mend_place { MEND_KEY, MEND_MEMBER, MEND_ELEMENT };

struct mender {
    const char *start, *at, *end;
    const char *const *record_keys; /* as json_source has them */
    ptrdiff_t max_bytes;            /* unless 0, a longer value is cut */
    int depth_left;
    bool expects_paths; /* as raw_path_is has it */
    struct json_buffer *out;

    int depth;
    bool saw_end; /* more bytes could change the result */
    struct {
        int64_t count;
        const char *first;
    } faults[JSON_DAMAGE_COUNT];
};

enum mend_result mend_value(struct mender *mender, enum mend_place place);
/* An object at whose first key the mender stands. */
enum mend_result mend_unopened_object(struct mender *mender);
/* Whether what follows a closing bracket may begin here. It holds for all valid JSON. */
bool mend_container_may_end(struct mender *mender, const char *at);

/* The rest is shared by the files that mend. */

enum mend_result mend_string(struct mender *mender, enum mend_place place);
/* Writes any bytes as a string. With `escapes`, backslashes keep their meaning. */
void mend_write_string(struct mender *mender, const char *at, const char *end, bool escapes);
/* Whether what follows a value may begin here. */
bool mend_value_may_end(struct mender *mender, const char *at, enum mend_place place);
/* Whether the next record begins at this brace, inside the string whose content begins at `start`. */
bool mend_record_interrupts(struct mender *mender, const char *start, const char *brace);
/* If a key and its colon begin here, what follows them; else NULL. */
const char *mend_skip_key(struct mender *mender, const char *at);
/* The key's place among the record keys, or -1. */
int mend_record_key(struct mender *mender, const char *at);
const char *mend_skip_space(struct mender *mender, const char *at);
/* The end of the bytes, or the NULs of a block that was never written. */
bool mend_is_void(struct mender *mender, const char *at);

static inline char mend_peek(struct mender *mender, const char *at) {
    if (at < mender->end)
        return *at;
    mender->saw_end = true;
    return '\0';
}

static inline bool mend_gives_up(const struct mender *mender, const char *at) {
    return mender->max_bytes && at - mender->start > mender->max_bytes;
}

static inline void mend_note(struct mender *mender, enum json_damage kind, const char *at) {
    if (!mender->faults[kind].count++)
        mender->faults[kind].first = at;
}
