#pragma once

/* The handles of domains and registered strings. The job keeps them for life, so each is the address of a
 * copy of its text that is never freed, and means the same to every later capture. For any thread. */

#include <stddef.h>

/* NULL once there is no room, which is what the job gets with no tool. */
const void *handles_make(const char *text, size_t size);
/* NULL for a handle that is not ours. */
const char *handles_text(const void *handle);
