#pragma once

#include "report/layers.h"

/* NULL unless the source `pycalls` recorded the live process. */
const struct source_info *recorded_pycalls(const struct analysis *analysis);

void print_traced_calls(const struct page *page, const struct analysis *analysis);

void tell_collections(const struct page *page, const struct overview *overview);
void print_collections(const struct page *page, const struct analysis *analysis);
json_t *collections_json(const struct analysis *analysis);
