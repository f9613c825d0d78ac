#pragma once

/* Tokens that someone else keeps, as in a Kubernetes Secret. Each line is ROLE NAME TOKEN. */

#include "base/error.h"

#include <jansson.h>

/* A token's SHA-256, in hexadecimal. */
struct token_hash {
    char text[65];
};

struct token_hash token_hash(const char *token);

/* Adds {role, name} to `tokens`, under its hash, for each line that is right. The error tells of the first
 * that is not. */
int token_file_read(const char *path, json_t *tokens, struct error *err);
