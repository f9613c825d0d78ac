#pragma once

/* What PyTorch's caching allocator calls, under the real names. A device is its type, and then its index. */

#include <stdint.h>

void report_usage(void *address, int64_t change, uint64_t allocated, uint64_t reserved,
                  uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_oom(int64_t bytes, uint64_t allocated, uint64_t reserved,
                uint16_t device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

/* What the reports have added up to. */
extern _Atomic int64_t reported_bytes;
