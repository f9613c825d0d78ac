#pragma once

/* One object of eBPF programs, loaded once for all the processes of a capture. Nothing is pinned, so the
 * kernel removes all of it when the recorder ends, however that happens. */

#include "base/error.h"
#include "base/memory.h"
#include "observe/io/bpf/records.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

struct tracer {
    const unsigned char *image;
    size_t image_size;

    pthread_mutex_t lock;
    struct bpf_object *object;
    LIST(struct bpf_link *) links;
    struct ring_buffer *ring;
    LIST(struct subscription *) subscriptions; /* by ticket, less 1 */
    size_t subscribers, drained;
    _Atomic int64_t next_drain_ns;
    struct error failure; /* so that only the first process tries */
};

extern struct tracer syscall_tracer, tcp_tracer, verbs_tracer;

/* The records of one process. */
struct subscription {
    struct tracer *tracer;
    pid_t pid;
    uint32_t ticket;
    /* Whichever subscriber drains the ring fills `arriving`, under the tracer's lock. */
    struct inbox {
        char *bytes;
        size_t size, capacity;
    } arriving, reading;
    atomic_bool has_arrivals;
    size_t read_size;
    _Atomic int64_t dropped_here;
    int64_t dropped_in_kernel;
};

/* Loads the programs if it is the first. The error says what eBPF needs here. */
struct subscription *tracer_subscribe(struct tracer *tracer, pid_t pid, struct error *err);
/* Whether the kernel would load the programs. It attaches none. */
int tracer_check(struct tracer *tracer, struct error *err);
int tracer_program_fd(const struct tracer *tracer, const char *name);
int tracer_map_fd(const struct tracer *tracer, const char *name);

int subscription_start(struct subscription *subscription, struct error *err);
/* Returns when it stopped. Its last records can be read afterwards. */
int64_t subscription_stop(struct subscription *subscription);
/* Takes in what the kernel has sent, for subscription_next. It does a bounded amount of work. */
void subscription_fetch(struct subscription *subscription);
/* The record holds until the next call. NULL once all that was fetched has been read. */
const struct record_head *subscription_next(struct subscription *subscription);
int64_t subscription_dropped(struct subscription *subscription);
/* Unloads the programs if it is the last. NULL is ignored. */
void subscription_end(struct subscription *subscription);
