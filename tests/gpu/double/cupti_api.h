#pragma once

/* What the job's own profiler uses of the double of CUPTI. */

#include "card.h"

int cuptiSubscribe(void **subscriber_ret, nv_callback *callback, void *user);
int cuptiActivityRegisterCallbacks(nv_buffer_requested *requested, nv_buffer_completed *completed);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, const uint32_t **record);
int cuptiFinalize(void);
