#pragma once

/* The places that call NVTX. A string that was registered before the attach is lost, since the job got a null
 * handle for it, and the caller is all that can be known of such a range. */

#include <stdint.h>

/* The site's number, counted from 1, or 0 if there are too many. For any thread. */
uint16_t sites_add(const void *return_address);
/* Names the new ones, for as long as the deadline allows. For the probe's thread. */
void sites_name(int64_t deadline_ns);
