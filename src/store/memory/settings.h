#pragma once

/* The names in `memory_settings` are the keys of a snapshot's `allocator_settings`, any others such as
 * `torch_version`, and these. The probe sends some of them. */

#define MEMORY_SETTING_NO_EXPANDABLE "lacks_expandable_segments" /* as PyTorch before 2.1 does */
#define MEMORY_SETTING_UNTIMED "untimed"         /* with it, times only give the order of the events */
#define MEMORY_SETTING_SEES_DRIVER "sees_driver" /* allocations straight from the driver were recorded */
/* Of these, PyTorch reads the first that is set. */
#define MEMORY_SETTING_VARIABLES "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"
