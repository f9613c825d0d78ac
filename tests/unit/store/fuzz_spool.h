#pragma once

#include <stddef.h>
#include <stdint.h>

/* Cuts the input at each FUZZ_SEPARATOR into the files of an unfinished capture: its manifest, then each
 * spooled table. An empty manifest stands for a plain one. Reports on them as text and as JSON, and aborts
 * if a report holds a control character or bad JSON, or a refusal has no message. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_SEPARATOR "<==>"
