#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives the input to each parser of the source `metrics`, and aborts if one breaks its contract. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
