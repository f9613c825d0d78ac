#pragma once

/* Tokens that someone else keeps, as in a Kubernetes Secret. Each line is ROLE NAME TOKEN. */

#include "fleet/storage/digest.h"

#include <jansson.h>

struct digest token_hash(const char *token);

/* Adds {role, name} to `tokens`, under its hash, for each line that is right. The error tells of the first
 * that is not. */
int token_file_read(const char *path, json_t *tokens, struct error *err);
