#pragma once

/* How the other makers' drivers are known, and why tracing may be off on them. The probe decides that, and
 * `gputap doctor` foretells it from outside. */

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum card_maker { MAKER_NVIDIA, MAKER_PPU, MAKER_AMD, MAKER_COUNT };

/* The driver, the runtime, their wrappers and HGPTI. The SDK also has stand-ins named libcuda and libcupti.
 */
#define PPU_LIBRARY_PATTERN "libhg[gp_][ctw]*.so*"
#define PPU_NOT_TRACED                                                                                    \
    "gputap cannot record the kernels and calls of a T-Head PPU: its maker's public code lacks HGPTI's "  \
    "header, so the values of its activity kinds and callback ids, the layouts of its records, and when " \
    "it can be started and removed safely are unknown. The other sources work"

#define HIP_LIBRARY_PATTERN "libamdhip64.so*"
#define HIP_SETS_TRACER "hipRegisterTracerCallback"
#define HIP_TOO_OLD_FORMAT "the job's HIP lacks %s; gputap needs that of ROCm 5.4 or later"
#define ROCTRACER_MISSING_FORMAT                                                                             \
    "no libroctracer64.so lies beside %.150s; install the package roctracer of that ROCm release in the "    \
    "job's file system. The job need not restart. Where ROCm has only rocprofiler-sdk, gputap cannot "       \
    "trace: "                                                                                                \
    "start the job with ROCP_TOOL_ATTACH=1, run `rocprofv3 --attach PID --sys-trace --output-format json`, " \
    "and import that"

/* Offers each candidate until `accept` takes one. Only HIP's own folder will do: roctracer writes into HIP's
 * stack frames, at offsets that differ between releases. */
static inline bool roctracer_search(const char *hip_path, bool (*accept)(const char *path, void *context),
                                    void *context) {
    static const char *const names[] = {"libroctracer64.so.4", "libroctracer64.so"};
    int folder_length = (int)(basename(hip_path) - hip_path);
    char path[PATH_MAX];
    for (size_t i = 0; folder_length && i < sizeof names / sizeof *names; i++) {
        snprintf(path, sizeof path, "%.*s%s", folder_length, hip_path, names[i]);
        if (accept(path, context))
            return true;
    }
    return false;
}

#define AMD_CARD_ID_SIZE sizeof "GPU-0123456789abcdef"

/* The UUID as rocminfo shows it, or the kernel driver's node for a card that has none. */
static inline void amd_card_id(uint64_t unique_id, uint32_t node, char id_ret[AMD_CARD_ID_SIZE]) {
    if (unique_id)
        snprintf(id_ret, AMD_CARD_ID_SIZE, "GPU-%016" PRIx64, unique_id);
    else
        snprintf(id_ret, AMD_CARD_ID_SIZE, "GPU-node-%u", node);
}

/* The other makers' are longer. */
static inline bool is_amd_card_id(const char *id) {
    return strlen(id) < AMD_CARD_ID_SIZE;
}
