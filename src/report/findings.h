#pragma once

#include "diagnose/diagnose.h"
#include "report/page.h"
#include "store/json.h"

/* Prints nothing where there are none. */
void print_findings(const struct page *page, const struct findings *findings,
                    const struct overview *overview);
json_t *findings_json(const struct findings *findings, const struct overview *overview);
