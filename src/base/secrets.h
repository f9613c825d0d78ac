#pragma once

/* Finds the secrets in a job's command line and environment, by the name that a value has or by its shape,
 * and takes them out of other text. docs/agent.md has the rules. Time is linear in the text. */

#include "base/intern.h"

#define SECRET_MARK "***"

/* The values seen so far. Zero is none. */
struct secrets {
    struct intern_table values;
};

/* Takes arguments, or NAME=VALUE entries, with a NUL after each. */
void secrets_learn(struct secrets *secrets, const char *words, size_t size);
/* Learns from such arguments too, and joins them by spaces, with the secrets hidden. The caller frees. */
char *secrets_hide_in_command(struct secrets *secrets, const char *words, size_t size);
/* Hides the values that were learnt, and whatever has a secret's shape. It looks at no name, so that a range
 * called "token=5" stays. NULL if there is nothing to hide; else the caller frees. */
char *secrets_hide(const struct secrets *secrets, const char *text);
/* Hides what has a secret's shape in Python source, and the string that a secret's name is given. Each line
 * keeps its number. The caller frees. */
char *secrets_hide_in_code(const char *text);
void secrets_free(struct secrets *secrets);
