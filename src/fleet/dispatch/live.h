#pragma once

/* A capture while it runs. Each has a thread, which stores every decision before an agent learns of it. So a
 * server that was killed goes on from the catalogue, and the agents tell it the rest again. */

#include "fleet/dispatch/state.h"

extern const struct metric captures_metric;

/* Runs the catalogue's capture from where that has it. For one thread at a time. A stale one fails, since
 * nobody expects it any more, and its pids may be others' by now. */
int live_capture_begin(struct fleet *fleet, const char *id, bool is_stale, struct error *err);
/* These two need the lock. The first gives NULL if it does not run. */
struct live_capture *live_capture_find(const struct dispatch *dispatch, const char *id);
/* Once the catalogue has it as cancelled. */
void live_capture_cancel(struct live_capture *capture);
/* Ends their threads, and leaves them in the catalogue for the next server. */
void live_captures_close(struct fleet *fleet);
