#pragma once

/* Holds the job's threads outside the GPU driver for the moment that a tracer is started or removed. A
 * launch that overlaps the removal runs with tracing memory that is already freed, and kills the job. */

#include "probe/hook.h"

/* Threads of this name pass freely: the probe's own, and those that a tracer starts from it. */
#define PROBE_THREAD_NAME "gputap-probe"

/* Handlers for the driver's functions: any call, and one that only waits for the GPU. */
hook_handler gate_pass_call, gate_pass_wait;

/* For handlers that do more. Calls between the two count as one. */
void gate_enter(void);
void gate_leave(void);

/* The gate never closes while a graph is being captured, as threads that take part must run to end it. */
void gate_capture_began(uint64_t stream);
void gate_capture_ended(uint64_t stream);

/* A thread in a library above the driver, whose tracer announces such calls. The gate lets the call finish,
 * and holds the thread after it. */
void gate_enter_outer_call(void);
void gate_leave_outer_call(void);

enum gate_purpose {
    GATE_FOR_START, /* threads that only wait for the GPU may stay inside */
    GATE_FOR_STOP,
};

enum gate_obstacle { GATE_NO_OBSTACLE, GATE_OPEN_CAPTURE, GATE_CALL_IN_FLIGHT };

/* The rest is for the probe's thread. */
void gate_exempt_this_thread(void);
/* Begins to hold threads that arrive. */
void gate_start_closing(void);
/* Closes fully if nothing is inside. It never waits. */
enum gate_obstacle gate_try_close(enum gate_purpose purpose);
/* When the first thread was held, or 0 if none has been. */
int64_t gate_first_held_ns(void);
void gate_open(void);
/* Forgets the captures, whose ends will go unseen once the hooks are gone, and opens. */
void gate_reset(void);
