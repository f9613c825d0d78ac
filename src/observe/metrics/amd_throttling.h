#pragma once

/* Why an AMD card is throttled, from the counters in amdgpu's binary file `gpu_metrics`. */

#include "observe/metrics/readings.h"

enum {
    AMD_TICKS,
    AMD_BRAKE,
    AMD_POWER,
    AMD_CHIP_HEAT,
    AMD_REGULATOR_HEAT,
    AMD_MEMORY_HEAT,
    AMD_COUNTER_COUNT
};

/* Zero is the state before the first reading. */
struct amd_throttling {
    int64_t read_ns;
    uint32_t counters[AMD_COUNTER_COUNT]; /* all the firmware's ticks, then those that each cause held */
};

/* False if the card in that folder has no such counters. */
bool amd_throttling_read(struct amd_throttling *before, const char *folder, const char *id,
                         struct readings *readings);
