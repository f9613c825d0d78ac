#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decodes the input as each kind of line table. Then takes it as a release and a list of writes that damage a
 * fake interpreter, before and while its stacks are read. Aborts if a result breaks its contract. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
