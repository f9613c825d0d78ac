#pragma once

#include "proc/process.h"

/* What a time namespace adds to the kernel's CLOCK_MONOTONIC: that of the process, or gputap's for NULL. */
int64_t time_namespace_offset_ns(const struct process *process);
