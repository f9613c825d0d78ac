#include "store/query/views.h"

const struct view cpu_views[] = {{0}};
