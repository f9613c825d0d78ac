#include "report/kernel_name.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define MAX_WORDS 5
#define ANONYMOUS "(anonymous namespace)"
#define UNNAMED "<unnamed>" /* the same, as NVIDIA's demangler has it */

/* In the template arguments of nearly every kernel. */
static const char *const plumbing[] = {
    "array",
    "Array",
    "tuple",
    "TensorIterator",
    "TensorIteratorBase",
    "OffsetCalculator",
    "TrivialOffsetCalculator",
    "LoadWithoutCast",
    "StoreWithoutCast",
    "LoadWithCast",
    "StoreWithCast",
    "gpu_kernel_impl",
    "gpu_kernel_impl_nocast",
    "ReduceOp",
    "func_wrapper_t",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "TensorListMetadata",
    "TensorListScalarListMetadata",
    "Scalar",
    "lambda",
    "operator",
    "instance",
    "unnamed",
    "anonymous",
    "namespace",
    "void",
    "const",
    "unsigned",
    "char",
    "int",
    "true",
    "false",
};

/* Number types, which go after the words that name the operation. */
static const char *const number_types[] = {"float",    "double",        "long",      "short",
                                           "bool",     "Half",          "__half",    "half_t",
                                           "BFloat16", "__nv_bfloat16", "bfloat16_t"};

struct word {
    const char *text;
    int length;
};

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_' || (character & 0x80);
}

static struct word word_at(const char *text) {
    struct word word = {text, 0};
    while (is_word_character(text[word.length]))
        word.length++;
    return word;
}

static bool words_equal(struct word left, struct word right) {
    return left.length == right.length && memcmp(left.text, right.text, left.length) == 0;
}

static bool is_among(struct word word, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (words_equal(word, word_at(list[i])))
            return true;
    return false;
}

/* NVIDIA's demangler writes "(long)2" for a constant, and "T1" for an earlier argument. */
static bool is_notation(struct word word) {
    return (word.text[word.length] == ')' && isdigit((unsigned char)word.text[word.length + 1])) ||
           (word.length == 2 && word.text[0] == 'T' && isdigit((unsigned char)word.text[1]));
}

static bool tells_something(struct word word) {
    return !is_notation(word) && !isdigit((unsigned char)word.text[0]) &&
           strncmp(word.text + word.length, "::", 2) != 0 && !is_among(word, plumbing, COUNT_OF(plumbing));
}

/* Collects the words of the template arguments that open at `text`. */
static size_t collect_words(const char *text, struct word words[MAX_WORDS]) {
    size_t count = 0;
    for (int depth = 0; *text && count < MAX_WORDS;) {
        struct word word = word_at(text);
        depth += (*text == '<') - (*text == '>');
        if (!depth)
            break;
        text += word.length ? word.length : 1;
        bool wanted = word.length && tells_something(word);
        for (size_t i = 0; wanted && i < count; i++)
            wanted = !words_equal(words[i], word);
        if (wanted)
            words[count++] = word;
    }
    return count;
}

/* The function's own name, or an empty word if this is no C++ signature. */
static struct word find_function(const char *name) {
    for (const char *at = name;;) {
        struct word word = word_at(at);
        if (text_starts_with(at, ANONYMOUS "::"))
            at += strlen(ANONYMOUS "::");
        else if (text_starts_with(at, UNNAMED "::"))
            at += strlen(UNNAMED "::");
        else if (strncmp(at + word.length, "::", 2) == 0)
            at += word.length + 2;
        else if (at == name && strncmp(at, "void ", 5) == 0)
            at += 5;
        else
            return at[word.length] == '<' || at[word.length] == '(' || at != name ? word : (struct word){0};
    }
}

/* Skips a return type such as `std::enable_if<...>::type `. */
static const char *skip_return_type(const char *name) {
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '('); at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && strncmp(at, ">::type ", 8) == 0)
            return at + 8;
    }
    return name;
}

char *kernel_name_shorten(const char *name) {
    struct word function = find_function(skip_return_type(name));
    if (!function.length)
        return must_strdup(name);
    struct word words[MAX_WORDS];
    const char *arguments = function.text + function.length;
    size_t count = *arguments == '<' ? collect_words(arguments, words) : 0;
    char *text = must_calloc(strlen(name) + 2 * MAX_WORDS + 2, 1);
    char *end = mempcpy(text, function.text, function.length);
    const char *separator = "<";
    for (int types = 0; types <= 1; types++)
        for (size_t i = 0; i < count; i++)
            if (is_among(words[i], number_types, COUNT_OF(number_types)) == types) {
                end = mempcpy(stpcpy(end, separator), words[i].text, words[i].length);
                separator = ", ";
            }
    if (count)
        *end = '>';
    return text;
}

/* The first word of `name` in which it departs from `other`. */
static struct word find_difference(const char *name, const char *other) {
    size_t at = 0;
    while (name[at] && name[at] == other[at])
        at++;
    while (at > 0 && is_word_character(name[at - 1]) &&
           (is_word_character(name[at]) || is_word_character(other[at])))
        at--;
    while (name[at] && !is_word_character(name[at]))
        at++;
    return word_at(name + at);
}

static void add_mark(char **short_name, struct word mark) {
    AUTO_FREE char *before = *short_name;
    *short_name = must_format("%s [%.*s]", before, mark.length, mark.text);
}

void kernel_names_shorten(const char *const *names, size_t count, char **short_names) {
    for (size_t i = 0; i < count; i++)
        short_names[i] = kernel_name_shorten(names[i]);
    /* Each round splits a group of twins by the word at which they first differ. */
    for (size_t i = 0; i < count; i++)
        for (int round = 0; round < 3; round++) {
            AUTO_FREE char *shared = must_strdup(short_names[i]);
            size_t twin = i + 1;
            while (twin < count && strcmp(short_names[twin], shared) != 0)
                twin++;
            if (twin == count)
                break;
            add_mark(&short_names[i], find_difference(names[i], names[twin]));
            for (; twin < count; twin++)
                if (strcmp(short_names[twin], shared) == 0)
                    add_mark(&short_names[twin], find_difference(names[twin], names[i]));
        }
}
