#include "store/query/views.h"

const struct view metrics_views[] = {{0}};
