/* T-Head's PPU. It is known so that its stand-ins for CUDA and CUPTI are left alone. */

#include "probe/gpu/vendor.h"
#include "probe/libraries.h"
#include "wire/vendors.h"

#include <limits.h>

static bool is_loaded(void) {
    char path[PATH_MAX];
    return libraries_find(PPU_LIBRARY_PATTERN, path, sizeof path);
}

const struct gpu_vendor ppu_vendor = {.is_loaded = is_loaded, .why_untraced = PPU_NOT_TRACED};
