/* A placeholder. */

#include "serve/route.h"

static const struct route routes[] = {
    {0},
};

const struct service timeline_service = {.routes = routes};
