#pragma once

#include "report/page.h"
#include "store/json.h"
#include "store/profile.h"

/* Prints nothing where there are none. */
int print_findings(const struct page *page, struct profile *profile, struct process_range range,
                   struct error *err);
/* An array, or NULL on failure. */
json_t *findings_json(struct profile *profile, struct process_range range, struct error *err);
