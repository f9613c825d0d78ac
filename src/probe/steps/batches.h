#pragma once

/* Each reads the batch of a step of inference from a framework's own objects, and sends it unless it is
 * empty.
 */

#include "probe/steps/entry_points.h"

call_reader batch_of_generate, batch_of_vllm_v1, batch_of_vllm_v0, batch_of_sglang, batch_of_unknown_size;
