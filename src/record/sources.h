#pragma once

/* The sources by the names that users choose them with. */

#include "base/error.h"

#include <stdbool.h>

enum source_id { SOURCE_ID_KERNELS, SOURCE_ID_CUDA, SOURCE_ID_PYTHON, SOURCE_ID_COUNT };

struct source_choice {
    bool wanted[SOURCE_ID_COUNT];
};

const char *source_name(enum source_id source);
/* `with` and `without` are comma-separated names, or NULL. */
int sources_choose(const char *preset, const char *with, const char *without, struct source_choice *choice,
                   struct error *err);
