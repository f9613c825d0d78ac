#pragma once

/* Reads what a dcgm-exporter serves: Prometheus's text format. */

#include <stddef.h>

struct dcgm_value {
    char field[96]; /* such as DCGM_FI_DEV_GPU_TEMP */
    char uuid[64];
    double value;
};

typedef void dcgm_visitor(const struct dcgm_value *value, void *context);

/* Visits each value of a whole card. It passes over other lines, and DCGM's marks for no value. Returns the
 * number of values. */
size_t dcgm_text_parse(const char *text, dcgm_visitor *visit, void *context);
