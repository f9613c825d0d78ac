#pragma once

/* Who changed what. Rows are only ever added. */

#include "base/error.h"
#include "serve/caller.h"

#include <jansson.h>

struct fleet;

/* `action` is NOUN.VERB, as in "capture.start". A NULL caller is the server itself. It takes over `details`,
 * an object. Call it between the catalogue_begin and catalogue_end of the change, so that neither is stored
 * without the other. */
int audit_write(struct fleet *fleet, const struct caller *caller, const char *action, json_t *details,
                struct error *err);
/* The newest `limit` entries with an id below `before`, that hold `text` if it is not NULL, as the reply of
 * /audit. */
json_t *audit_read(struct fleet *fleet, const char *text, int64_t before, int64_t limit, struct error *err);

extern const char audit_tables[];
