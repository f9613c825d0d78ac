#pragma once

/* How the other makers' drivers are known, and why tracing may be off on them. The probe decides that, and
 * `gputap doctor` foretells it from outside. */

/* The driver, the runtime, their wrappers and HGPTI. The SDK also has stand-ins named libcuda and libcupti.
 */
#define PPU_LIBRARY_PATTERN "libhg[gp_][ctw]*.so*"
#define PPU_NOT_TRACED                                                                                    \
    "the job runs on a T-Head PPU, whose kernels and calls gputap cannot record: HGPTI's header is not "  \
    "public, so the values of its activity kinds and callback ids, the layouts of its records, and when " \
    "it can be started and removed safely are unknown. The other sources work"
