#pragma once

/* Turns the inputs that the probe describes into a span's arguments, under the keys of PyTorch's profiler. */

#include "record/probe_rows.h"

/* The probe sends each set of inputs once, and then only its hash. */
struct known_inputs {
    /* Two for each place in the probe's table, whose threads may replace an entry in either order. */
    struct known_input {
        uint64_t hash;
        uint32_t args;
    } entries[TORCH_SENT_INPUTS][2];
};

/* The id of the arguments, or 0 if the words are damaged or were never sent. */
uint32_t inputs_store(struct known_inputs *known, struct probe_rows *rows, uint64_t hash,
                      const uint64_t *words, size_t count);

/* The name of a type of tensor, or 0. */
uint32_t inputs_type_name(struct probe_rows *rows, uint32_t type);

/* The JSON object, which the caller frees; NULL if the words are damaged. A type's name may be NULL. */
typedef const char *type_namer(void *context, uint32_t type);
char *inputs_format(const uint64_t *words, size_t count, type_namer *namer, void *context);
