/* The double of libc10.so. */

#include "c10.h"

_Atomic int64_t reported_bytes;

void report_usage(void *address, int64_t change, uint64_t allocated, uint64_t reserved, uint16_t device) {
    (void)address, (void)allocated, (void)reserved, (void)device;
    reported_bytes += change;
}

void report_oom(int64_t bytes, uint64_t allocated, uint64_t reserved, uint16_t device) {
    (void)bytes, (void)allocated, (void)reserved, (void)device;
}
