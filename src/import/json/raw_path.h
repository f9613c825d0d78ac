#pragma once

/* A Windows path that was written unescaped is valid JSON if each backslash happens to begin an escape. */

#include "import/json/text.h"

/* Whether a string's content is more likely such a path. `is_expected`: the file has had a raw backslash. */
bool raw_path_is(const char *at, const char *end, bool is_expected);
/* The content of the first such string in valid JSON, or an absent text. `at` is outside all strings. */
struct json_text raw_path_find(const char *at, const char *end, bool is_expected);
