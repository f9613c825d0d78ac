#include "base/secrets.h"

#include "base/cleanup.h"
#include "base/secret_names.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define MAX_VALUES 1024
/* A shorter value would be found in names that have nothing to do with it. */
#define SHORTEST_VALUE 8
/* So much of a value gives it away, wherever the rest is. */
#define TELLING_LENGTH 32
#define LONGEST_CREDENTIALS 4096
#define LONGEST_ANNOTATION 64

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_LETTERS ALPHANUMERIC "_-."
#define BLANKS " \t\r\n"
#define QUOTES "\"'"

/* Keys that their issuers give a prefix. */
static const struct shape {
    const char *prefix, *letters;
    size_t shortest; /* after the prefix */
} shapes[] = {
    {"hf_", ALPHANUMERIC, 20},
    {"sk-", ALPHANUMERIC "_-", 16},
    {"AKIA", ALPHANUMERIC, 16},
    {"ASIA", ALPHANUMERIC, 16},
    {"AIza", ALPHANUMERIC "_-", 30},
    {"ghp_", ALPHANUMERIC, 20},
    {"gho_", ALPHANUMERIC, 20},
    {"ghs_", ALPHANUMERIC, 20},
    {"github_pat_", ALPHANUMERIC "_", 20},
    {"glpat-", ALPHANUMERIC "_-", 16},
    {"nvapi-", ALPHANUMERIC "_-", 20},
    {"xoxb-", ALPHANUMERIC "-", 16},
    {"xoxp-", ALPHANUMERIC "-", 16},
    {"eyJ", ALPHANUMERIC "_-.", 40},
};

/* One word, or one text, that ends with a NUL. */
struct scan {
    const char *text;
    bool *hidden;            /* for each of its bytes */
    struct secrets *learner; /* or NULL */
    bool has_found;
    bool is_code;
};

static bool is_one_of(char letter, const char *letters) {
    return letter && strchr(letters, letter);
}

static void learn(const struct scan *scan, const char *value, size_t length) {
    if (scan->learner && length >= SHORTEST_VALUE && scan->learner->values.keys.count < MAX_VALUES)
        intern_add(&scan->learner->values, value, length, NULL);
}

/* The job may use only a piece of the value: what follows "Bearer " or "user:", or comes before a "&". */
static const char *hide(struct scan *scan, const char *value, size_t length) {
    const char *end = value + length, *piece_end = value, *piece = end;
    memset(scan->hidden + (value - scan->text), true, length);
    scan->has_found |= length > 0;
    while (piece_end < end && !is_one_of(*piece_end, "&;,)" QUOTES))
        piece_end++;
    while (piece > value && !is_one_of(piece[-1], " :"))
        piece--;
    learn(scan, value, length);
    learn(scan, value, piece_end - value);
    learn(scan, piece, end - piece);
    return end;
}

static void find_shapes(struct scan *scan) {
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        size_t prefix = strlen(shape->prefix);
        for (const char *at = scan->text; (at = strstr(at, shape->prefix));) {
            bool begins_word = at == scan->text || !isalnum((unsigned char)at[-1]);
            size_t length = prefix + (begins_word ? strspn(at + prefix, shape->letters) : 0);
            if (length >= prefix + shape->shortest)
                hide(scan, at, length);
            at += length;
        }
    }
}

/* A password may hold a bare "/" or "@". So unless a port follows the colon, it ends at the last "@". */
static void find_url_credentials(struct scan *scan) {
    for (const char *at = scan->text; (at = strstr(at, "://"));) {
        at += strlen("://");
        const char *mark = NULL, *end = at;
        bool has_password = false, is_past_host = false;
        for (; *end && !is_one_of(*end, BLANKS QUOTES) && end - at < LONGEST_CREDENTIALS; end++) {
            if (*end == ':' && end[1] == '/' && end[2] == '/')
                break;
            if (*end == ':' && !is_past_host && !mark && *at != '[')
                has_password |= !strchr("/,?" BLANKS QUOTES, end[1 + strspn(end + 1, DIGITS)]);
            is_past_host |= *end == '/';
            if (is_past_host && (mark || !has_password))
                break;
            mark = *end == '@' ? end : mark;
        }
        if (mark)
            hide(scan, at, mark - at);
        at = end;
    }
}

static bool looks_random(const char *value, size_t length) {
    size_t digits = 0, letters = 0;
    for (size_t i = 0; i < length; i++) {
        digits += isdigit((unsigned char)value[i]) != 0;
        letters += isalpha((unsigned char)value[i]) != 0;
    }
    return length >= 12 && letters && (digits >= 2 || (length >= 20 && letters + digits == length));
}

/* Returns where to look on. */
static const char *judge_value(struct scan *scan, const char *value, size_t length) {
    return word_is_listed(value, length, "true false none null 0 1") ? value : hide(scan, value, length);
}

/* A quote within a quoted text has backslashes before it, and the one that closes it has as many. */
static size_t quoted_length(const char *value, char quote, size_t backslashes) {
    size_t length = 0;
    for (size_t seen = 0;
         value[length] && (value[length] != quote || (seen != backslashes && (backslashes || seen % 2)));
         length++)
        seen = value[length] == '\\' ? seen + 1 : 0;
    return value[length] ? length - backslashes : length;
}

static size_t bracketed_length(const char *value) {
    size_t length = 0;
    for (int depth = 0; value[length] && (!length || depth); length++) {
        if (value[length] == '"')
            length += quoted_length(value + length + 1, '"', 0) + 1;
        if (!value[length])
            break;
        depth += is_one_of(value[length], "[{") - is_one_of(value[length], "]}");
    }
    return length;
}

static size_t bare_length(const char *value, const char *ends) {
    size_t length = 0;
    for (char quote = 0; value[length] && (quote || !is_one_of(value[length], ends)); length++) {
        if (value[length] == '\\' && value[length + 1])
            length++;
        else if (value[length] == quote)
            quote = 0;
        else if (!quote && is_one_of(value[length], QUOTES) && isalnum((unsigned char)value[length + 1]))
            quote = value[length];
    }
    return length;
}

/* What a doubtful name has is a secret only if it is one plain word, and no path or URL. */
static const char *judge_doubtful(struct scan *scan, const char *value) {
    value += strspn(value, "\\" QUOTES);
    size_t length = strspn(value, ALPHANUMERIC "_-+");
    if (is_one_of(value[length], "/:") || !looks_random(value, length))
        return value;
    return hide(scan, value, strcspn(value, BLANKS QUOTES "\\"));
}

/* In `key = self.project(x)` the value is no secret. An annotation or a bracket may come before a string. */
static const char *take_code_value(struct scan *scan, enum name_secrecy secrecy, const char *value) {
    const char *typed = value;
    while (typed < value + LONGEST_ANNOTATION && is_one_of(*typed, NAME_LETTERS "[]| "))
        typed++;
    const char *at = *typed == '=' ? typed + 1 : value;
    at += strspn(at, BLANKS "(\\");
    at += is_one_of(*at, "bfr") && is_one_of(at[1], QUOTES);
    if (secrecy == NAME_DOUBTFUL || !is_one_of(*at, QUOTES)) {
        size_t length = strspn(value, ALPHANUMERIC "_-+");
        bool is_name = is_one_of(value[length], "(.[") || memchr(value, '_', length);
        return is_name ? value : judge_doubtful(scan, value);
    }
    if (at[1] != *at || at[2] != *at)
        return judge_value(scan, at + 1, MIN(quoted_length(at + 1, *at, 0), strcspn(at + 1, "\n")));
    const char *end = strstr(at + 3, (char[]){*at, *at, *at, '\0'}) ?: at + strlen(at);
    return hide(scan, at + 3, end - (at + 3));
}

/* A value within a script, a JSON text or a URL. */
static const char *take_value(struct scan *scan, enum name_secrecy secrecy, const char *value,
                              const char *ends) {
    if (scan->is_code)
        return take_code_value(scan, secrecy, value);
    if (secrecy == NAME_DOUBTFUL)
        return judge_doubtful(scan, value);
    value += is_one_of(*value, "bfr") && is_one_of(value[1], QUOTES);
    size_t backslashes = strspn(value, "\\");
    if (is_one_of(value[backslashes], QUOTES)) {
        const char *inner = value + backslashes + 1;
        return judge_value(scan, inner, quoted_length(inner, inner[-1], backslashes));
    }
    if (is_one_of(*value, "[{"))
        return hide(scan, value, bracketed_length(value));
    /* As in "Authorization: Basic X". */
    size_t scheme = strspn(value, ALPHANUMERIC);
    if (value[scheme] == ' ' && word_is_listed(value, scheme, "basic bearer token"))
        value += scheme + 1;
    return judge_value(scan, value, bare_length(value, ends));
}

/* Takes what follows a name, if that is NAME=X, "NAME": X, ["NAME"] = X, ("NAME", "X") or --NAME X. */
static const char *take_after_name(struct scan *scan, const char *name, size_t length) {
    enum name_secrecy secrecy =
        word_is_listed(name, length, "bearer login") ? NAME_DOUBTFUL : name_secrecy(name, length);
    const char *end = name + length;
    if (secrecy == NAME_PLAIN)
        return end;
    const char *at = end + strspn(end, "\\]" QUOTES);
    bool is_quoted = at > end;
    at += strspn(at, BLANKS);
    if (is_one_of(*at, "=:") && strncmp(at, "://", 3) != 0) {
        /* After a shell's "X= ", the next word is a command. */
        at += *at == '=' && at == end ? 1 : 1 + strspn(at + 1, BLANKS);
        return take_value(scan, secrecy, at, is_quoted ? ",}" BLANKS : BLANKS);
    }
    if (is_quoted && *at == ',') {
        at += 1 + strspn(at + 1, BLANKS);
        return is_one_of(at[strspn(at, "\\")], QUOTES) ? take_value(scan, secrecy, at, "") : end;
    }
    bool takes_next = *name == '-' || secrecy == NAME_DOUBTFUL;
    at += at[0] == '\\' && at[1] == '\n' ? 1 + strspn(at + 1, BLANKS) : 0;
    return takes_next && at > end && strncmp(at, "--", 2) != 0 ? take_value(scan, secrecy, at, BLANKS) : end;
}

static void find_named_values(struct scan *scan) {
    for (const char *at = scan->text; *at;) {
        size_t length = strspn(at, NAME_LETTERS);
        at = length ? take_after_name(scan, at, length) : at + 1;
    }
}

/* Where the kernel ends the word, a value ends too, whatever blanks and quotes it holds. */
static void find_whole_value(struct scan *scan, const char *previous) {
    const char *word = scan->text;
    size_t length = strlen(previous), name_length = strspn(word, NAME_LETTERS);
    bool is_option = *previous == '-' && strspn(previous, NAME_LETTERS) == length;
    enum name_secrecy secrecy = is_option ? name_secrecy(previous, length) : NAME_PLAIN;
    if (secrecy == NAME_SECRET && strncmp(word, "--", 2) != 0)
        judge_value(scan, word, strlen(word));
    else if ((secrecy == NAME_DOUBTFUL && *word != '-') || word_is_listed(previous, length, "login"))
        judge_doubtful(scan, word);
    else if (word_is_listed(previous, length, "-u --user") && !strchr(word, '/') && strchr(word, ':'))
        hide(scan, word, strlen(word));
    /* After -c or -lc comes a script, whose first word may set a variable. */
    bool is_script = is_option && previous[1] != '-' && previous[length - 1] == 'c';
    if (!is_script && is_one_of(word[name_length], "=:") && name_secrecy(word, name_length) == NAME_SECRET) {
        const char *value = word + name_length + 1;
        value += strspn(value, " ");
        judge_value(scan, value, strlen(value));
    }
}

static void find_in_words(struct secrets *secrets, const char *words, size_t size, bool *hidden) {
    for (const char *word = words, *previous = ""; word < words + size;
         previous = word, word += strlen(word) + 1) {
        struct scan scan = {word, hidden + (word - words), .learner = secrets};
        find_whole_value(&scan, previous);
        find_named_values(&scan);
        find_url_credentials(&scan);
        find_shapes(&scan);
    }
}

/* The kernel cuts the name of a thread short, so the beginning of a value counts at the end of a text. */
static void find_learnt_values(struct scan *scan, const struct secrets *secrets) {
    const char *end = scan->text + strlen(scan->text);
    for (uint32_t id = 1; id <= secrets->values.keys.count; id++) {
        const char *value = intern_key(&secrets->values, id);
        for (const char *at = scan->text; (at = memmem(at, end - at, value, SHORTEST_VALUE));) {
            size_t length = SHORTEST_VALUE;
            while (value[length] && value[length] == at[length])
                length++;
            at = !value[length] || !at[length] || length >= TELLING_LENGTH ? hide(scan, at, length) : at + 1;
        }
    }
}

static char *replace_hidden(const char *text, size_t size, const bool *hidden) {
    char *result = must_calloc(size + 1, strlen(SECRET_MARK)), *end = result;
    for (size_t i = 0; i < size; i++)
        if (!hidden[i])
            *end++ = (char)(text[i] ? text[i] : ' ');
        else if (!i || !hidden[i - 1])
            end = stpcpy(end, SECRET_MARK);
    return result;
}

void secrets_learn(struct secrets *secrets, const char *words, size_t size) {
    AUTO_FREE bool *hidden = must_calloc(size + 1, sizeof *hidden);
    find_in_words(secrets, words, size, hidden);
}

char *secrets_hide_in_command(struct secrets *secrets, const char *words, size_t size) {
    AUTO_FREE bool *hidden = must_calloc(size + 1, sizeof *hidden);
    /* A process that renames itself pads the rest with NULs. */
    while (size && !words[size - 1])
        size--;
    find_in_words(secrets, words, size, hidden);
    for (const char *word = words; word < words + size; word += strlen(word) + 1)
        find_learnt_values(&(struct scan){word, .hidden = hidden + (word - words)}, secrets);
    return replace_hidden(words, size, hidden);
}

char *secrets_hide(const struct secrets *secrets, const char *text) {
    size_t size = strlen(text);
    AUTO_FREE bool *hidden = must_calloc(size + 1, sizeof *hidden);
    struct scan scan = {text, .hidden = hidden};
    find_url_credentials(&scan);
    find_shapes(&scan);
    find_learnt_values(&scan, secrets);
    return scan.has_found ? replace_hidden(text, size, hidden) : NULL;
}

char *secrets_hide_in_code(const char *text) {
    size_t size = strlen(text);
    AUTO_FREE bool *hidden = must_calloc(size + 1, sizeof *hidden);
    struct scan scan = {text, .hidden = hidden, .is_code = true};
    find_named_values(&scan);
    find_url_credentials(&scan);
    find_shapes(&scan);
    for (size_t i = 0; i < size; i++)
        hidden[i] &= text[i] != '\n';
    return replace_hidden(text, size, hidden);
}

void secrets_free(struct secrets *secrets) {
    intern_free(&secrets->values);
}
