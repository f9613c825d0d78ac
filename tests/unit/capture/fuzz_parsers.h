#pragma once

#include <stddef.h>
#include <stdint.h>

/* Hands the input to each parser that a capture uses. Aborts if a result breaks its contract. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
