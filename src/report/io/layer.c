#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "report/layers.h"

static void print(const struct page *page, const struct analysis *analysis) {}

static void add_keys(json_t *process, const struct analysis *analysis) {
    json_object_set_new(process, "top_syscalls", json_array());
}

const struct report_layer io_layer = {NULL, print, add_keys};
