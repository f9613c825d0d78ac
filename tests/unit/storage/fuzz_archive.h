#pragma once

#include <stddef.h>
#include <stdint.h>

/* Unpacks the input as an archive, with the checksum of each header mended. Aborts if anything appears beside
 * the profile's folder, if a refusal leaves a file or does not blame the archive, or if what is taken does
 * not open as a profile. It also reads the input as a reply of S3. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
