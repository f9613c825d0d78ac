#pragma once

/* The CUDA calls that are recorded, and where their arguments keep sizes and addresses. */

#include "wire/records.h"

/* Arguments are counted from 1, and 0 is none. Each of those used here starts an 8-byte word. */
struct call_shape {
    const char *name;
    enum call_record_kind kind;
    uint8_t count_argument;  /* bytes, or elements of element_size */
    uint8_t height_argument; /* multiplies the count */
    uint8_t element_size;
    uint8_t address_argument; /* the address freed, or where the one allocated is put */
};

/* By CUPTI's name for the call, whatever its version and stream suffixes. NULL if it is not recorded. */
const struct call_shape *call_table_find(const char *cupti_name);
