#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>

/* Aborts if what a user is shown is empty, holds a control character, or should be JSON and is not. */
static inline void fuzz_check_output(const char *text, bool is_json) {
    if (!*text)
        abort();
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            abort();
    json_auto_t *parsed = is_json ? json_loads(text, 0, NULL) : json_null();
    if (!parsed)
        abort();
}
