#pragma once

#include "store/manifest.h"

#include <string.h>

/* Added to the process's times, it gives Unix time; 0 if that is not known. */
static inline int64_t process_clock_offset_ns(const struct manifest *manifest,
                                              const struct process_info *process) {
    if (process->origin_format || process->clock_offset_ns)
        return process->clock_offset_ns;
    LIST_EACH (host, &manifest->hosts)
        if (host->name && process->host && strcmp(host->name, process->host) == 0)
            return host->anchor_realtime_ns - host->anchor_monotonic_ns;
    return 0;
}
