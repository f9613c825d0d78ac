/* A placeholder. */

#include "serve/route.h"

static const struct route routes[] = {
    {0},
};

const struct service cluster_service = {.routes = routes};
