#pragma once

/* The Python frames of a thread at the very instant of each of its samples, copied by an eBPF program. */

#include "observe/python/sampler.h"
#include "observe/python/thread_states.h"

struct snapshots;

/* Ties the program to one thread's sampling event. Zero is none. */
struct snapshot_link {
    int fd;
    uint64_t cookie;
    struct python_thread_state state;
};

/* NULL, with the cause and the fix, where eBPF is not allowed. */
struct snapshots *snapshots_open(struct python_sampler *sampler, struct error *err);
void snapshots_close(struct snapshots *snapshots);

/* Replaces the link. It stays none if the kernel refuses. */
void snapshots_link(struct snapshots *snapshots, int event_fd, const struct python_thread_state *state,
                    struct snapshot_link *link);
void snapshots_unlink(struct snapshot_link *link);
/* The frames of the sample that was taken at `time_ns`, on the kernel's clock. False if there are none. */
bool snapshots_take(struct snapshots *snapshots, const struct snapshot_link *link, int64_t time_ns,
                    struct python_frames *frames);
