#include "store/query/views.h"

const struct view io_views[] = {{0}};
