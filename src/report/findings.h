#pragma once

#include "diagnose/diagnose.h"
#include "report/page.h"
#include "store/json.h"

/* Prints nothing where there are none. */
void print_findings(const struct page *page, const struct overview *overview);
/* Whether a finding of that rule opens the page, so that the headline need not say the same. */
bool findings_tell_of(const struct page *page, const char *rule);
json_t *findings_json(const struct findings *findings, const struct overview *overview);
