#pragma once

#include "base/error.h"

#include <stdio.h>

/* A stream that compresses into `out`. Closing it ends the gzip data, and leaves `out` open. */
FILE *gzip_open(FILE *out, struct error *err);
