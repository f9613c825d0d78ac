#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "report/layers.h"

static void print(const struct page *page, const struct analysis *analysis) {}

static void add_keys(json_t *process, const struct analysis *analysis) {}

const struct report_layer nvtx_layer = {NULL, print, add_keys};
