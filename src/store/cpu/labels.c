#include "base/memory.h"
#include "store/cpu/rows.h"

static const char *const frame_kinds[] = {"native", "python", "mark", "system_call"};
static const char *const merges[] = {"none", "exact", "likely", "missing"};
static const char *const wait_kinds[] = {"blocked", "preempted"};

const struct labels native_frame_kind_labels = {frame_kinds, COUNT_OF(frame_kinds), NATIVE_FRAME_MARK};
const struct labels python_merge_labels = {merges, COUNT_OF(merges), PYTHON_MERGE_MISSING};
const struct labels cpu_wait_kind_labels = {wait_kinds, COUNT_OF(wait_kinds), CPU_WAIT_BLOCKED};
