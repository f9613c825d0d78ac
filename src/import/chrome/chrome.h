#pragma once

#include "import/json/reader.h"

/* What chrome_importer does, from any source of bytes; it sets the source's record keys. */
int chrome_read(struct import *import, struct json_source source, struct error *err);
