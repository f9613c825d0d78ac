#pragma once

/* Reads a few bytes of a GPU's memory as they are at one point of the job's stream, and never waits for the
 * GPU. The copy runs on a stream of the probe's, beside whatever the job launches next. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PEEK_MAX_BYTES 8

/* These three are for any thread, one at a time. The memory must stay as it is from the first, which is false
 * if it cannot be read, until the same thread calls the second. `ticket` is not 0. */
bool peek_begin(int device, void *stream, uint64_t address, size_t size, uint64_t ticket);
void peek_end(void);
/* Once no thread will begin another in this capture. */
void peek_end_all(void);

/* The rest is for the probe's thread. Nothing is read before the first has found the driver. */
void peek_prepare(void);
/* Hands on what has arrived. True while more is due. */
bool peek_collect(void (*take)(uint64_t ticket, uint64_t bits));
/* Whether a copy that CUPTI tells of is one of these. */
bool peek_owns_copy(uint32_t device, uint32_t stream_id, uint64_t bytes);
/* Gives up the probe's streams. Unless peek_end_all has come, it keeps them for the next capture. */
void peek_release(void);
/* In a forked child. */
void peek_forget(void);
