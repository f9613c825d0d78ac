#pragma once

#include <stdlib.h>

/* Of gputap's own environment. NULL also if the variable is empty. */
static inline const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
