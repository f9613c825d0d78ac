#pragma once

/* The kinds of damage that a JSON file can have and still be read. */

#include <stdint.h>

enum json_damage {
    JSON_DAMAGE_TRUNCATED,
    JSON_DAMAGE_CUT_ENTRY,
    JSON_DAMAGE_JUNK,
    JSON_DAMAGE_ESCAPE,
    JSON_DAMAGE_QUOTE,
    JSON_DAMAGE_ENCODING,
    JSON_DAMAGE_NON_FINITE,
    JSON_DAMAGE_EMPTY_VALUE,
    JSON_DAMAGE_BARE_WORD,
    JSON_DAMAGE_COMMA,
    JSON_DAMAGE_COLON,
    JSON_DAMAGE_BRACKET,
    JSON_DAMAGE_COUNT,
};

/* Both count from 1, in the unpacked text. */
struct json_place {
    int64_t line, byte;
};

struct json_fault {
    int64_t count;
    struct json_place first;
};

/* "line 12, byte 3,456". The caller frees these. */
char *json_place_text(struct json_place place);
/* The warning for one kind, or NULL if it needs none. */
char *json_damage_text(const struct json_fault faults[JSON_DAMAGE_COUNT], enum json_damage kind);
