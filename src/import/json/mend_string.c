/* A writer that does not escape leaves no mark of where a string ends, so what follows a quote decides. */

#include "import/json/mend.h"
#include "import/json/scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* These bound each look ahead, which keeps the time linear. */
#define MAX_KEY_BYTES 256
#define MAX_DOUBT_BYTES 1024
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

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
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
    for (int i = 0; i < MAX_KEY_BYTES && !is_one_of(mend_peek(mender, at + i), ",(){}[]\n"); i++)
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
        return is_one_of(mend_peek(mender, after), ",}]{") || mend_is_void(mender, after) ||
               memchr(next, '\n', after - next) || mend_skip_key(mender, after);
    }
    if (c == '{')
        return mend_record_key(mender, mend_skip_space(mender, next + 1)) >= 0;
    if (c != ',')
        return mend_skip_key(mender, next) && isalnum((unsigned char)next[1]);
    next = mend_skip_space(mender, next + 1);
    c = mend_peek(mender, next);
    if (is_one_of(c, ",}]{"))
        return true;
    return place == MEND_MEMBER ? starts_member(mender, next) : starts_value(c) || mend_is_void(mender, next);
}

/* Whether the next record begins here, inside what was taken for a string. */
static bool breaks_off(struct mender *mender, const char *start, const char *at) {
    if (*at != '{')
        return mend_is_void(mender, at);
    const char *key = mend_skip_space(mender, at + 1), *before = at;
    while (before > start && is_one_of(before[-1], " \t"))
        before--;
    int index = mend_record_key(mender, key);
    return index == 0 || (index > 0 && before > start && before[-1] == '\n');
}

/* Where `"text, "key": 1` lacks its closing quote, or NULL. */
static const char *find_unquoted_end(struct mender *mender, const char *start, const char *quote,
                                     enum mend_place place) {
    if (place == MEND_KEY)
        return memchr(start, ':', quote - start);
    const char *at = quote;
    while (at > start && json_is_space(at[-1]))
        at--;
    bool has_key = mend_skip_key(mender, quote) && isalpha((unsigned char)quote[1]);
    return at > start && at[-1] == ',' && has_key ? at - 1 : NULL;
}

struct ending {
    const char *at; /* of the content */
    bool is_quote;
};

/* Of a string whose writer did escape its quotes. */
static struct ending find_valid_ending(struct mender *mender, enum mend_place place) {
    const char *end = mender->at;
    /* A scan from each escaped quote would pass the same bytes again and again. */
    if (*end != '"' || (end > mender->start && end[-1] == '\\'))
        return (struct ending){0};
    bool is_valid = json_scan(&end, 0) && memchr(mender->at + 1, '"', end - mender->at - 2);
    mender->saw_end |= mender->end - end <= JSON_SCAN_SLACK;
    return (struct ending){is_valid && mend_value_may_end(mender, end, place) ? end - 1 : NULL, true};
}

struct search {
    int64_t quotes, brackets; /* within the string so far */
    const char *doubted;
};

/* A quote that may end the string may also be one of those in f("a", "b"). */
static bool is_doubtful(struct mender *mender, const struct search *search, const char *quote) {
    bool is_odd = search->quotes % 2;
    if (search->doubted && is_odd)
        return true;
    const char *next = mend_skip_space(mender, quote + 1);
    if (*next == ':' || (*next == ',' && mend_skip_key(mender, mend_skip_space(mender, next + 1))))
        return is_odd && search->brackets > 0;
    return is_odd || (!search->doubted && (search->brackets > 0 || quote[-1] == '\\'));
}

/* A doubtful quote is taken only if no better one follows soon. */
static struct ending find_ending(struct mender *mender, const char *start, enum mend_place place) {
    const char *at = start;
    struct search search = {0};
    for (; !breaks_off(mender, start, at) && at - start <= JSON_MAX_STRING_BYTES; at++) {
        if (search.doubted && at - search.doubted > MAX_DOUBT_BYTES)
            break;
        search.brackets +=
            (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        if (*at != start[-1])
            continue;
        const char *unquoted = search.quotes ? NULL : find_unquoted_end(mender, start, at, place);
        if (unquoted && !(place == MEND_KEY && mend_peek(mender, at + 1) == ':'))
            return (struct ending){unquoted, false};
        if (mend_value_may_end(mender, at + 1, place)) {
            if (!is_doubtful(mender, &search, at))
                return (struct ending){at, true};
            search.doubted = search.doubted ? search.doubted : at;
        }
        search.quotes++;
    }
    mender->at = at;
    if (!search.quotes && place == MEND_KEY && *at == '{')
        return (struct ending){find_unquoted_end(mender, start, at, place), false};
    return (struct ending){search.doubted, true};
}

bool mend_is_raw_path(const char *content, size_t size) {
    const char *backslash = memchr(content, '\\', size);
    if (!backslash || !is_one_of(backslash[1], "bfnrt") || memchr(content, '/', backslash - content) ||
        memmem(content, size, "\\\\", 2))
        return false;
    if (backslash == content + 2 && isalpha((unsigned char)*content) && content[1] == ':')
        return size > 4 && isalnum((unsigned char)backslash[2]);
    const char *suffix = memmem(content, size, ".py(", 4);
    return suffix && suffix > backslash && !memchr(content, ' ', suffix - content);
}

/* If one backslash of a string is no escape, its writer escaped none. */
static const char *find_raw_backslash(const char *at, const char *end) {
    if (mend_is_raw_path(at, end - at))
        return memchr(at, '\\', end - at);
    for (const char *next; (at = memchr(at, '\\', end - at)); at = next) {
        next = json_scan_escape(at);
        if (!next || next > end)
            return at;
    }
    return NULL;
}

/* Writes one byte, escape or character that needs a look, and returns what follows it. */
static const char *write_special(struct mender *mender, const char *at, const char *end, bool escapes,
                                 const char **bad_byte) {
    unsigned char c = *at;
    bool is_escape = c == '\\' && (escapes || (at + 1 < end && at[1] == '"'));
    const char *next = is_escape ? at + 2 : c >= 0x80 ? json_scan_character(at) : at + 1;
    if (next && c >= ' ') {
        json_buffer_add(mender->out, "\\", c < 0x80 && !is_escape);
        json_buffer_add(mender->out, at, next - at);
        return next;
    }
    char spelled[8];
    json_buffer_add(mender->out, spelled,
                    snprintf(spelled, sizeof spelled, "\\u%04x", next && c ? c : 0xfffd));
    *bad_byte = *bad_byte ? *bad_byte : at;
    return at + 1;
}

void mend_write_string(struct mender *mender, const char *at, const char *end, bool escapes) {
    const char *bad_byte = NULL;
    json_buffer_add(mender->out, "\"", 1);
    while (at < end) {
        const char *plain = at;
        while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        json_buffer_add(mender->out, plain, at - plain);
        if (at < end)
            at = write_special(mender, at, end, escapes, &bad_byte);
    }
    json_buffer_add(mender->out, "\"", 1);
    if (bad_byte)
        mend_note(mender, JSON_DAMAGE_ENCODING, bad_byte);
}

static const char *find_stray_quote(const char *at, const char *end) {
    for (; at < end; at += *at == '\\' ? 2 : 1)
        if (*at == '"')
            return at;
    return NULL;
}

enum mend_result mend_string(struct mender *mender, enum mend_place place) {
    const char *start = mender->at + 1;
    struct ending ending = find_valid_ending(mender, place);
    ending = ending.at ? ending : find_ending(mender, start, place);
    if (!ending.at)
        return mender->at - start > JSON_MAX_STRING_BYTES ? MEND_TOO_LONG : MEND_CUT;
    const char *backslash = find_raw_backslash(start, ending.at);
    const char *quote = start[-1] != '"'  ? start - 1
                        : ending.is_quote ? find_stray_quote(start, ending.at)
                                          : ending.at;
    if (backslash)
        mend_note(mender, JSON_DAMAGE_ESCAPE, backslash);
    if (quote)
        mend_note(mender, JSON_DAMAGE_QUOTE, quote);
    mend_write_string(mender, start, ending.at, !backslash);
    mender->at = ending.at + ending.is_quote;
    return MEND_WHOLE;
}
