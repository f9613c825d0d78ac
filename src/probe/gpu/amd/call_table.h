#pragma once

/* The HIP calls that are recorded, and where roctracer's data keeps their arguments. */

#include "wire/records.h"

enum hip_call_trait {
    TRAIT_PINS = 1,           /* it allocates or frees the host's memory */
    TRAIT_COUNTS_THREADS = 2, /* its grid is in threads, not blocks */
    TRAIT_TO_DEVICE = 4,
    TRAIT_TO_HOST = 8,
    TRAIT_BEGINS_CAPTURE = 16,
    TRAIT_ENDS_CAPTURE = 32,
};

/* Offsets are bytes into the arguments, and 0 is none. The first argument of an allocation is where its address
 * is put, and that of a free the address. A launch's grid and block follow its first. */
struct hip_call_shape {
    const char *name;
    enum call_record_kind kind;
    uint8_t count_at;  /* bytes, or elements of element_size; of a launch, its shared memory */
    uint8_t height_at; /* multiplies the count */
    uint8_t direction_at;
    uint8_t element_size;
    uint8_t traits;
};

/* It ends in a null name. */
extern const struct hip_call_shape hip_call_shapes[];
