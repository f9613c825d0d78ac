#pragma once

/* Searches the writable data of a loaded program or library for what its symbols do not give. */

#include "observe/python/layout.h"
#include "proc/image.h"

struct python_version {
    int major, minor;
    int patch;        /* -1 if unknown */
    bool is_unstable; /* an alpha or a beta, whose structures may differ from the release's */
};

/* From PY_VERSION_HEX. */
struct python_version python_version_unpack(uint64_t packed);
/* From the text behind sys.version, which start-up writes. */
bool python_scan_version(const struct image *image, struct python_version *version);
/* The address of _PyRuntime from 3.13 on, or 0. */
uint64_t python_scan_cookie(const struct image *image);
/* The address of an initialized _PyRuntime up to 3.12, or 0. */
uint64_t python_scan_runtime(const struct image *image, const struct python_layout *layout);
