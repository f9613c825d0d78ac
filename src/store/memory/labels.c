#include "base/memory.h"
#include "store/memory/rows.h"

static const char *const spaces[] = {"allocator", "driver", "pinned"};
static const char *const actions[] = {"alloc",
                                      "free_requested",
                                      "free_completed",
                                      "segment_alloc",
                                      "segment_free",
                                      "segment_map",
                                      "segment_unmap",
                                      "oom",
                                      "snapshot",
                                      "other",
                                      "retry",
                                      "has_block",
                                      "has_segment",
                                      "has_mapping",
                                      "has_pending_block",
                                      "has_no_more"};
static const char *const size_classes[] = {"unknown", "small", "large"};
static const char *const moment_kinds[] = {"end", "peak", "oom", "retry", "reserve"};
static const char *const step_origins[] = {"none", "process", "allocations"};
static const char *const measures[] = {"live", "pinning", "growth", "leaked", "reserving", "other"};

const struct labels memory_space_labels = {spaces, COUNT_OF(spaces), MEMORY_PINNED};
const struct labels memory_action_labels = {actions, COUNT_OF(actions), MEMORY_OTHER};
const struct labels memory_size_class_labels = {size_classes, COUNT_OF(size_classes), MEMORY_CLASS_UNKNOWN};
const struct labels memory_moment_kind_labels = {moment_kinds, COUNT_OF(moment_kinds), MOMENT_RETRY};
const struct labels memory_step_origin_labels = {step_origins, COUNT_OF(step_origins), MEMORY_STEPS_NONE};
const struct labels memory_measure_labels = {measures, COUNT_OF(measures), MEASURE_COUNT};
