/* What lies ahead in damaged text. */

#include "import/json/mend.h"
#include "import/json/scan.h"

#include <ctype.h>
#include <string.h>

/* These bound each look ahead, which keeps the time linear. */
#define MAX_KEY_BYTES 256
#define MAX_GLANCE_BYTES 512
#define VOID_BYTES 4

const char *mend_skip_space(struct mender *mender, const char *at) {
    while (json_is_space(mend_peek(mender, at)))
        at++;
    return at;
}

bool mend_is_void(struct mender *mender, const char *at) {
    for (int i = 0; i < VOID_BYTES; i++)
        if (mend_peek(mender, at + i))
            return false;
    return true;
}

static const char *skip_short_string(struct mender *mender, const char *at) {
    char quote = mend_peek(mender, at);
    if (quote != '"' && quote != '\'')
        return NULL;
    for (int i = 1; i < MAX_KEY_BYTES && mend_peek(mender, at + i) && at[i] != '\n'; i++)
        if (at[i] == quote)
            return at + i + 1;
    return NULL;
}

const char *mend_skip_key(struct mender *mender, const char *at) {
    at = skip_short_string(mender, at);
    at = at ? mend_skip_space(mender, at) : NULL;
    return at && mend_peek(mender, at) == ':' ? at + 1 : NULL;
}

int mend_record_key(struct mender *mender, const char *at) {
    if (!mender->record_keys || !mend_skip_key(mender, at))
        return -1;
    for (int i = 0; mender->record_keys[i]; i++) {
        size_t size = strlen(mender->record_keys[i]);
        if (strncmp(at + 1, mender->record_keys[i], size) == 0 && at[size + 1] == *at)
            return i;
    }
    return -1;
}

static bool starts_value(char c) {
    return json_kind_of(c) != JSON_KIND_NONE || c == '\'';
}

/* The next member may have damage of its own. */
static bool starts_member(struct mender *mender, const char *at) {
    const char *end = skip_short_string(mender, at);
    if (end) {
        const char *next = mend_skip_space(mender, end);
        if (mend_peek(mender, next) == ':' || mend_is_void(mender, next) ||
            (starts_value(*next) && (next > end || json_is_digit(*next))))
            return true;
    }
    /* A key without its quotes, with quotes inside, or cut off. */
    for (int i = 0; i < MAX_KEY_BYTES && !json_is_one_of(mend_peek(mender, at + i), ",(){}[]\n"); i++)
        if (mend_is_void(mender, at + i) || at[i] == ':')
            return true;
    return false;
}

bool mend_value_may_end(struct mender *mender, const char *at, enum mend_place place) {
    const char *next = mend_skip_space(mender, at);
    char c = mend_peek(mender, next);
    if (mend_is_void(mender, next))
        return true;
    if (place == MEND_KEY)
        return c == ':' || c == ',' || c == '}' || (starts_value(c) && (next > at || !isalpha(c)));
    if (c == '}' || c == ']') {
        const char *after = mend_skip_space(mender, next + 1);
        return json_is_one_of(mend_peek(mender, after), ",}]{") || mend_is_void(mender, after) ||
               memchr(next, '\n', after - next) || mend_skip_key(mender, after);
    }
    if (c == '{')
        return mend_record_key(mender, mend_skip_space(mender, next + 1)) >= 0;
    if (c != ',')
        return mend_skip_key(mender, next) && isalnum((unsigned char)next[1]);
    next = mend_skip_space(mender, next + 1);
    c = mend_peek(mender, next);
    if (json_is_one_of(c, ",}]{"))
        return true;
    return place == MEND_MEMBER ? starts_member(mender, next) : starts_value(c) || mend_is_void(mender, next);
}

/* What follows a valid string and its white space, or NULL. */
static const char *skip_valid_string(struct mender *mender, const char *at) {
    bool is_valid = mend_peek(mender, at) == '"' && json_scan(&at, 0);
    mender->saw_end |= mender->end - at <= JSON_SCAN_SLACK;
    return is_valid ? mend_skip_space(mender, at) : NULL;
}

static bool starts_item(struct mender *mender, const char *at) {
    char c = mend_peek(mender, at);
    if (c == '{') {
        mend_peek(mender, at + 2);
        if (json_starts_plain_object(at))
            return true;
        at = mend_skip_space(mender, at + 1);
        const char *colon = skip_valid_string(mender, at);
        return colon ? *colon == ':' || mend_is_void(mender, colon)
                     : *at == '}' || mend_is_void(mender, at) || starts_member(mender, at);
    }
    if (c != '"')
        return starts_value(c) || json_is_one_of(c, ",]}") || mend_is_void(mender, at);
    const char *next = skip_valid_string(mender, at);
    if (!next || *next != ',')
        return next ? json_is_one_of(*next, ":]") : starts_member(mender, at);
    /* No key follows an element. */
    next = skip_valid_string(mender, mend_skip_space(mender, next + 1));
    return !next || *next != ':';
}

bool mend_container_may_end(struct mender *mender, const char *at) {
    while (json_is_one_of(mend_peek(mender, at), "}] \t\r"))
        at++;
    bool has_comma = mend_peek(mender, at) == ',';
    const char *next = mend_skip_space(mender, at + has_comma);
    if (memchr(at, '\n', next - at) || mend_is_void(mender, next))
        return true;
    if (has_comma || *next == '{')
        return starts_item(mender, next);
    return mend_skip_key(mender, next) && isalnum((unsigned char)next[1]);
}

struct glance {
    bool has_first_key; /* of the record keys */
    bool is_quoted;     /* as in the name `f({"ph": 7})`: its line goes on as no list of records does */
};

static struct glance glance_at_object(struct mender *mender, const char *brace) {
    struct glance glance = {0};
    int depth = 0;
    for (const char *at = brace; at - brace < MAX_GLANCE_BYTES; at++) {
        char c = mend_peek(mender, at);
        if (!c || c == '\n')
            break;
        depth += (c == '{') - (c == '}');
        if (depth == 1 && c == '"' && mend_peek(mender, at + 1) == *mender->record_keys[0])
            glance.has_first_key |= mend_record_key(mender, at) == 0;
        if (!depth) {
            glance.is_quoted = !mend_container_may_end(mender, at);
            break;
        }
    }
    return glance;
}

bool mend_record_interrupts(struct mender *mender, const char *start, const char *brace) {
    int index = mend_record_key(mender, mend_skip_space(mender, brace + 1));
    if (index < 0)
        return false;
    const char *before = brace;
    while (before > start && json_is_one_of(before[-1], " \t"))
        before--;
    bool starts_line = before > start && (before[-1] == '\n' || !before[-1]);
    struct glance glance = glance_at_object(mender, brace);
    return !glance.is_quoted && (index == 0 || starts_line || glance.has_first_key);
}
