#pragma once

/* A stop makes a blocking write return with only a part written. The boot code ends with a routine that
 * writes the rest, and returns to the job as if there had been one call. */

#define WRITE_REST_CODE_SIZE 24

#ifndef __ASSEMBLER__

#include <stdint.h>

/* Lies on the thread's stack, ending just below the red zone: the job's own values of these registers. */
struct write_rest_frame {
    uint64_t rsi, rdx, rip;
};

#endif
