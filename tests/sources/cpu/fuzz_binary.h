#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads the input as a library's file, and unwinds a frame at addresses all over it. Returns at how many a
 * caller was found. Its last two bytes give the place of .eh_frame_hdr, or 0. */
int fuzz_binary(const uint8_t *input, size_t size);
