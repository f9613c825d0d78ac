#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "record/target.h"

static void *open_feed(struct target *target) {
    return NULL;
}

const struct feed metrics_feed = {.open = open_feed};
