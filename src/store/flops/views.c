#include "store/query/views.h"

const struct view flops_views[] = {{0}};
