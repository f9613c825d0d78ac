#pragma once

/* The probe's part in a capture with a budget. A rest is a whole detach, since a tracer that is merely
 * switched off still slows the job. Only what marks steps stays. */

#include <stdbool.h>
#include <stdint.h>

/* Does what is due. `order` is the one being followed, and 0 at first. False if the capture cannot go on, as
 * the job wants the tracer or was not wholly freed of it; stopping it has then been tried. */
bool bursts_tick(uint32_t *order);
