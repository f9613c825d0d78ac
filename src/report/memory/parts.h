#pragma once

#include "analyze/memory/view.h"
#include "report/layers.h"

void memory_tell(const struct page *page, const struct overview *overview);
void memory_print(const struct page *page, const struct analysis *analysis);
void memory_add_keys(json_t *process, const struct analysis *analysis);

/* "forward (model.py:31)", or that there is no stack. */
char *describe_holder(const struct memory_view *view, uint32_t stack_id);
/* "a request for 2.00 GiB at forward (model.py:31) in step 7". */
char *describe_request(const struct memory_view *view, const struct memory_moment_row *failure);
