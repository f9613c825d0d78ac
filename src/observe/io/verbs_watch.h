#pragma once

/* Traces the RDMA verbs calls of a process, from when it has libibverbs. Setting and removing probes waits
 * for the kernel, so a thread of its own does that. */

#include "observe/io/bpf/records.h"
#include "observe/io/verbs_search.h"

/* The process must outlive the watch. */
struct verbs_watch *verbs_watch_start(const struct process *process);
/* Takes in the calls that have been made, for verbs_watch_next. */
void verbs_watch_fetch(struct verbs_watch *watch);
/* The record holds until the next call. NULL if there is none now. */
const struct verb_record *verbs_watch_next(struct verbs_watch *watch);
/* Begins to remove the probes. */
void verbs_watch_stop(struct verbs_watch *watch);
/* Waits until they are gone. The last calls can be read afterwards. Returns what it could not trace, or NULL.
 */
const char *verbs_watch_finish(struct verbs_watch *watch);
/* After verbs_watch_finish. Returns how many calls were dropped. */
int64_t verbs_watch_free(struct verbs_watch *watch);
