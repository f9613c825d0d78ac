#pragma once

#include <stdbool.h>
#include <stddef.h>

enum name_secrecy {
    NAME_PLAIN,
    NAME_DOUBTFUL, /* such as --token-dropout or HF_TOKEN_WRITE: the value's looks decide */
    NAME_SECRET,
};

/* Takes the name of an option, a variable or a key, in any case and style. */
enum name_secrecy name_secrecy(const char *name, size_t length);
/* Whether it is one of the words of `list`, which has spaces between them, whatever its case. */
bool word_is_listed(const char *word, size_t length, const char *list);
