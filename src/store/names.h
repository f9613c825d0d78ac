#pragma once

#include "store/profile.h"

/* One process's names, by id. */
struct names {
    LIST(struct name_row) rows;
};

/* The names need freeing even if it fails. */
int names_load(struct profile *profile, size_t process, struct names *names, struct error *err);
/* Valid UTF-8; "(unknown)" for an id that the profile lacks. */
const char *names_text(const struct names *names, uint32_t id);
/* NULL for the id 0. */
const char *names_text_or_null(const struct names *names, uint32_t id);
void names_free(struct names *names);
