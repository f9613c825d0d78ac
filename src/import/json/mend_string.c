/* A writer that does not escape leaves no mark of where a string ends, so what follows a quote decides. */

#include "import/json/mend.h"
#include "import/json/raw_path.h"
#include "import/json/scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* This bounds the look ahead, which keeps the time linear. */
#define MAX_DOUBT_BYTES 1024
/* More NULs than this could hide the end of one record and the start of the next. */
#define MAX_INNER_NULS 32
/* A name may be padded to a fixed size, but a disk loses no less than this at once. */
#define SECTOR_BYTES 512

/* Whether the file or its record ends here, inside what was taken for a string. */
static bool breaks_off(struct mender *mender, const char *start, const char *at) {
    char c = mend_peek(mender, at);
    if (c)
        return c == '{' && mend_record_interrupts(mender, start, at);
    if (at < mender->end && !at[-1])
        return false;
    const char *next = at;
    while (next - at < SECTOR_BYTES && !mend_peek(mender, next))
        next++;
    return next - at == SECTOR_BYTES ||
           (next - at > MAX_INNER_NULS &&
            !(*next == start[-1] && mend_value_may_end(mender, next + 1, MEND_MEMBER)));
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
    if ((*next == '}' || *next == ']') && !mend_container_may_end(mender, next))
        return true;
    if (*next == ':' || (*next == ',' && mend_skip_key(mender, mend_skip_space(mender, next + 1))))
        return is_odd && search->brackets > 0;
    return is_odd || (!search->doubted && (search->brackets > 0 || quote[-1] == '\\'));
}

/* A doubtful quote is taken only if no better one follows soon. */
static struct ending find_ending(struct mender *mender, const char *start, enum mend_place place) {
    const char *at = start;
    struct search search = {0};
    for (; !breaks_off(mender, start, at) && at - start <= JSON_MAX_STRING_BYTES; at++) {
        if ((search.doubted && at - search.doubted > MAX_DOUBT_BYTES) || mend_gives_up(mender, at))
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

/* If one backslash of a string is no escape, its writer escaped none. */
static const char *find_raw_backslash(const struct mender *mender, const char *at, const char *end) {
    if (raw_path_is(at, end, mender->expects_paths))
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
    const char *backslash = find_raw_backslash(mender, start, ending.at);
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
