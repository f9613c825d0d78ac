#pragma once

#include "import/importer.h"

/* The importer for a file that begins so. If there is none, the error says what the file is and what to do.
 */
const struct importer *formats_choose(const char *head, size_t size, struct error *err);
