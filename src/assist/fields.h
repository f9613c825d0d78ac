#pragma once

/* A tool's arguments. One list gives both their JSON schema and their check. */

#include "base/error.h"
#include "store/json.h"

/* A list ends with {0}. */
struct field {
    const char *name;
    enum { FIELD_INTEGER, FIELD_INTEGERS, FIELD_TEXT, FIELD_CHOICE } type;
    const char *description;
    int64_t least, most; /* of each integer; or the most bytes of a text */
    size_t fewest_items, most_items;
    const char *const *choices;
    size_t choice_count; /* 0 if they end with NULL */
    bool is_required;
};

json_t *fields_schema(const struct field *fields);
/* Null counts as absent, and NULL as no arguments. */
int fields_check(const struct field *fields, const json_t *arguments, struct error *err);
const struct field *fields_find(const struct field *fields, const char *name);

/* These take checked arguments. */
int64_t argument_integer(const json_t *arguments, const char *name, int64_t otherwise);
/* NULL if it is absent. */
const char *argument_text(const json_t *arguments, const char *name);
/* With commas between them, as the command line takes them; or NULL. The caller frees. */
char *argument_integers(const json_t *arguments, const char *name);
