#pragma once

/* The two perf events of one thread, each with a ring of its own. Events that threads inherit would need a
 * descriptor for each thread and CPU. Closing one, as gputap's death does, removes all of it. */

#include "observe/cpu/unwind.h"

#include <linux/perf_event.h>

/* With its header, a sample just fits the 16 bits that hold its size. */
#define PERF_STACK_BYTES 65000
#define PERF_LEAST_SAMPLE_RING (64 << 10)

/* Zero is closed. */
struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page;
    size_t size;
};

/* Each fails with errno: ENOMEM if the ring is more than gputap may lock or wants to hold. A size is a power
 * of two. */
int perf_open_switches(struct perf_ring *ring, pid_t tid, size_t size);
int perf_open_samples(struct perf_ring *ring, pid_t tid, size_t size, int64_t period_ns, bool with_kernel);
void perf_close(struct perf_ring *ring);

/* How many bytes wait to be taken. */
size_t perf_unread(const struct perf_ring *ring);

enum perf_news {
    PERF_SAMPLED,
    PERF_RESUMED,
    PERF_BLOCKED,
    PERF_PREEMPTED,
    PERF_MAPPED,
    PERF_LOST,
    PERF_OTHER
};

struct perf_record {
    enum perf_news kind;
    int64_t time_ns;
    uint64_t address, size; /* of what was mapped; or the size alone, in records that were lost */
    bool in_kernel;
    struct registers registers; /* none are known of a sample without a 64-bit program */
    struct stack_copy stack;
    uint8_t bytes[UINT16_MAX];
};

/* Takes the next record, and returns its size in the ring: 0 if there is none. */
size_t perf_take(struct perf_ring *ring, struct perf_record *record);

enum perf_access { PERF_NO_ACCESS, PERF_USER_ONLY, PERF_WITH_KERNEL };

/* What gputap may sample of a thread, or of itself for 0. Short of all, `err` has the cause and the fix. */
enum perf_access perf_check_access(pid_t tid, struct error *err);
