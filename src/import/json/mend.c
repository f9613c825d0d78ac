#include "import/json/mend.h"

#include "base/memory.h"
#include "import/json/scan.h"

#include <ctype.h>
#include <string.h>

static void put(struct mender *mender, const char *text) {
    json_buffer_add(mender->out, text, strlen(text));
}

static bool is_word(const char *at, const char *end, const char *word) {
    return (size_t)(end - at) == strlen(word) && strncasecmp(at, word, end - at) == 0;
}

/* As the C libraries of Linux and Windows, Python and JavaScript print them. */
static bool is_non_finite(const char *at, const char *end) {
    static const char *const words[] = {"inf", "infinity", "nan", "snan", "qnan", "nanq", "nans"};
    /* These go on with a payload, or with digits up to the precision. */
    static const char *const starts[] = {"nan(", "1.#"};
    at += *at == '-' || *at == '+';
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(at, end, words[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if ((size_t)(end - at) > strlen(starts[i]) && strncasecmp(at, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void write_word(struct mender *mender, const char *at, const char *end) {
    if (json_scan_value(at, 0) == end) {
        json_buffer_add(mender->out, at, end - at);
    } else if (is_non_finite(at, end)) {
        mend_note(mender, JSON_DAMAGE_NON_FINITE, at);
        put(mender, "null");
    } else {
        mend_note(mender, JSON_DAMAGE_BARE_WORD, at);
        mend_write_string(mender, at, end, false);
    }
}

static bool is_numeric(char c) {
    return json_is_digit(c) || c == '.';
}

/* A mark amid a member's digits stays in the word, since a locale's "1,5" must not be read as 1. */
static bool ends_word(struct mender *mender, const char *at, enum mend_place place) {
    char c = mend_peek(mender, at);
    if (place == MEND_MEMBER && is_numeric(at[-1]) && is_numeric(mend_peek(mender, at + 1)))
        return false;
    return mend_is_void(mender, at) || (c && strchr(",{}]\"\n", c)) || (c == ':' && place == MEND_KEY);
}

static enum mend_result mend_word(struct mender *mender, enum mend_place place) {
    const char *start = mender->at, *end = start + 1;
    while (!ends_word(mender, end, place))
        end++;
    mender->at = end;
    if (mend_is_void(mender, end))
        return MEND_CUT;
    bool lacks_opening = *end == '"' && !json_is_space(end[-1]) &&
                         mend_value_may_end(mender, end + 1, place) &&
                         !(mend_skip_key(mender, end) && isalnum((unsigned char)end[1]));
    while (json_is_space(end[-1]))
        end--;
    if (!lacks_opening && place != MEND_KEY) {
        write_word(mender, start, end);
        return MEND_WHOLE;
    }
    mend_note(mender, JSON_DAMAGE_QUOTE, start);
    mend_write_string(mender, start, end, false);
    mender->at += lacks_opening;
    return MEND_WHOLE;
}

static bool starts_next_record(struct mender *mender, const char *at) {
    return *at == '{' && mend_record_key(mender, mend_skip_space(mender, at + 1)) == 0;
}

static enum mend_result mend_member(struct mender *mender) {
    enum mend_result result = mend_value(mender, MEND_KEY);
    if (result != MEND_WHOLE)
        return result;
    const char *at = mend_skip_space(mender, mender->at);
    if (mend_peek(mender, at) == ':')
        at = mend_skip_space(mender, at + 1);
    else
        mend_note(mender, JSON_DAMAGE_COLON, at);
    mender->at = at;
    put(mender, ":");
    return mend_value(mender, MEND_MEMBER);
}

/* Skips what can begin no member. */
static bool skip_junk(struct mender *mender) {
    const char *at = mender->at;
    if (*at == '"' || *at == '\'')
        return false;
    while (!ends_word(mender, at, MEND_KEY))
        at++;
    if (at > mender->at && isalpha((unsigned char)*mender->at) &&
        (*at == ':' || (*at == '"' && mend_peek(mender, at + 1) == ':')))
        return false;
    mend_note(mender, JSON_DAMAGE_JUNK, mender->at);
    mender->at = at + (at == mender->at);
    return true;
}

static int64_t skip_commas(struct mender *mender) {
    int64_t commas = 0;
    for (; mend_peek(mender, mender->at = mend_skip_space(mender, mender->at)) == ','; mender->at++)
        commas++;
    return commas;
}

enum sight { SIGHT_ITEM, SIGHT_JUNK, SIGHT_CLOSER, SIGHT_NO_CLOSER, SIGHT_CUT };

static enum sight look(struct mender *mender, char closer) {
    const char *at = mender->at;
    if (mend_is_void(mender, at))
        return SIGHT_CUT;
    if (*at == closer)
        return SIGHT_CLOSER;
    if (closer == ']') {
        if (starts_next_record(mender, at))
            return SIGHT_CUT;
        bool is_key = mend_skip_key(mender, at) && isalpha((unsigned char)at[1]);
        return *at == '}' || is_key ? SIGHT_NO_CLOSER : SIGHT_ITEM;
    }
    if (*at != '{')
        return skip_junk(mender) ? SIGHT_JUNK : SIGHT_ITEM;
    /* The next record. After a last member that is closed, only a brace is missing; a number could be cut. */
    char last = mender->out->bytes[mender->out->size - 1];
    return mender->depth == 1 && last == '}' ? SIGHT_NO_CLOSER : SIGHT_CUT;
}

static enum mend_result mend_items(struct mender *mender, char closer) {
    for (int64_t count = 0;; count++) {
        const char *gap = mender->at;
        int64_t commas = skip_commas(mender);
        enum sight sight;
        while ((sight = look(mender, closer)) == SIGHT_JUNK) {
            skip_commas(mender);
            commas = count > 0;
        }
        if (sight == SIGHT_CUT)
            return MEND_CUT;
        if (sight == SIGHT_NO_CLOSER) {
            mend_note(mender, JSON_DAMAGE_BRACKET, gap);
            mender->at = gap;
            return MEND_WHOLE;
        }
        bool has_holes = closer == ']' && sight == SIGHT_ITEM && commas > (count > 0);
        if (!has_holes && commas != (sight == SIGHT_ITEM && count))
            mend_note(mender, JSON_DAMAGE_COMMA, gap);
        if (sight == SIGHT_CLOSER) {
            mender->at++;
            return MEND_WHOLE;
        }
        put(mender, count ? "," : "");
        /* An element that is left out keeps its place, so that the others keep theirs. */
        for (; has_holes && commas > (count > 0); commas--) {
            mend_note(mender, JSON_DAMAGE_EMPTY_VALUE, gap);
            put(mender, "null,");
        }
        enum mend_result result = closer == '}' ? mend_member(mender) : mend_value(mender, MEND_ELEMENT);
        if (result != MEND_WHOLE)
            return result;
    }
}

static enum mend_result mend_container(struct mender *mender, bool is_object) {
    if (mender->depth == mender->depth_left)
        return MEND_TOO_DEEP;
    mender->depth++;
    put(mender, is_object ? "{" : "[");
    enum mend_result result = mend_items(mender, is_object ? '}' : ']');
    put(mender, is_object ? "}" : "]");
    mender->depth--;
    return result;
}

enum mend_result mend_unopened_object(struct mender *mender) {
    mend_note(mender, JSON_DAMAGE_BRACKET, mender->at);
    return mend_container(mender, true);
}

/* Unlike the start of the unescaped name `split(":")`. */
static bool is_plain_key(struct mender *mender, const char *at) {
    const char *value = *at == '"' ? mend_skip_key(mender, at) : NULL;
    if (!value || !(isalnum((unsigned char)at[1]) || at[1] == '_'))
        return false;
    char last = strchr(at + 1, '"')[-1];
    return isalnum((unsigned char)last) || json_is_one_of(last, "_)]%");
}

enum mend_result mend_value(struct mender *mender, enum mend_place place) {
    const char *at = mender->at;
    if (mend_is_void(mender, at) || mend_gives_up(mender, at) ||
        (mender->depth && starts_next_record(mender, at)))
        return MEND_CUT;
    if (place == MEND_MEMBER && (*at == ',' || *at == '}' || *at == ']' || mend_record_key(mender, at) >= 0 ||
                                 is_plain_key(mender, at))) {
        mend_note(mender, JSON_DAMAGE_EMPTY_VALUE, at);
        put(mender, "null");
        return MEND_WHOLE;
    }
    if (*at == '"' || *at == '\'')
        return mend_string(mender, place);
    if (*at != '{' && *at != '[')
        return mend_word(mender, place);
    mender->at++;
    return mend_container(mender, *at == '{');
}
