#pragma once

/* The file that an export goes to. It gets its name only once it is whole. One may be open at a time. */

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *stream; /* to write to */
    FILE *file;
    const char *name;
    char *path, *temporary; /* NULL for what is written in place: standard output, a pipe or a device */
};

/* Fails if the file at `name` is the input, or lies within it. */
int output_check_input(const char *name, const char *input, struct error *err);
/* The name "-" is standard output. It needs closing even if it fails. */
int output_open(struct output *output, const char *name, bool compresses, struct error *err);
/* Keeps the file if `status` is 0 and all was written. Else it returns -1, and what had the name is intact.
 */
int output_close(struct output *output, int status, struct error *err);
