#pragma once

/* Holds the job's threads outside the GPU driver for the moment that a tracer is started or removed. A
 * launch that overlaps the removal runs with tracing memory that is already freed, and kills the job. */

#include "probe/hook.h"
#include "wire/session.h"

/* The handler for the driver's functions. */
hook_handler gate_pass;
/* The same, with `inner` run inside the gate in place of the plain call. */
uint64_t gate_pass_to(hook_handler *inner, const struct hook_call *call);

/* The rest is for the probe's thread. */
void gate_exempt_this_thread(void);
/* Holds each thread that arrives. After 10 s they open the gate themselves, whatever became of the caller. */
void gate_close(void);
/* Whether the gate is closed with no call inside the driver. No call gets in after that. */
bool gate_is_clear(void);
/* When the first thread was held, or 0 if none has been. */
int64_t gate_first_held_ns(void);
void gate_open(void);
