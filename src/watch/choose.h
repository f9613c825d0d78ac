#pragma once

#include "watch/watcher.h"

/* Adds the processes that the policy names now. */
int watcher_search(struct watcher *watcher, struct error *err);
/* Starts to watch the relatives that have become worth it, and dismisses those that no longer are. */
void watcher_choose(struct watcher *watcher, int64_t now_ns);
