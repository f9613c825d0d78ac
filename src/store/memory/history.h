#pragma once

/* A process's blocks and segments, with their lifetimes.
 *
 * Many events share one time, so lifetimes are in moments. Moment 0 is before the recording, and each event
 * that changes a heap begins the next. A block or segment exists while `born <= moment < freed`. */

#include "store/cpu/tree.h"
#include "store/memory/rows.h"

#define MEMORY_NEVER UINT32_MAX
#define MEMORY_EXISTS(item, moment) ((item)->born <= (moment) && (moment) < (item)->freed)

struct memory_block {
    uint64_t address; /* 0 if it is not known */
    int64_t bytes;    /* as requested where that is known. Levels add these up. */
    int64_t size;     /* what it takes of its segment; at least this, if no row gave it */
    uint64_t stream;
    uint32_t born, freed;
    uint32_t stack_id, tid;
    bool is_pending;   /* its free was requested, and never completed */
    bool is_remainder; /* it stands for all older blocks that the recording knows only by a total */
    bool is_listed;    /* by a row of what exists */
};

/* An expandable segment is several of these, side by side. */
struct memory_segment {
    uint64_t address;
    int64_t bytes;
    uint64_t stream;
    uint32_t born, freed;
    uint32_t stack_id;
    uint32_t pool;       /* a name; 0 for the default pool */
    uint32_t size_class; /* enum memory_size_class */
    bool is_expandable, is_listed;
};

struct memory_level {
    int64_t time_ns; /* when the moment begins; for moment 0, the time of the first event */
    int64_t live_bytes;
    int64_t reserved_bytes; /* or UNKNOWN_NUMBER */
};

/* A retry, or a request that ran out of memory. */
struct memory_failure {
    struct memory_event_row event;
    uint32_t moment;
};

/* One space of one device. */
struct memory_heap {
    uint32_t device;
    enum memory_space space;
    LIST(struct memory_block) blocks;     /* by `born` */
    LIST(struct memory_segment) segments; /* in no order; none where the recording has only totals */
    LIST(struct memory_level) levels;     /* by moment; never empty */
    LIST(struct memory_failure) failures;
    int64_t end_ns; /* of its last event */
    int64_t actions[MEMORY_ACTION_COUNT];
    int64_t unmatched;   /* blocks and segments whose end was not recorded */
    bool knows_baseline; /* else its levels lack the older blocks that were never freed */
};

struct memory_history {
    LIST(struct memory_heap) heaps; /* by space, then device */
    struct native_tree stacks;      /* the profile's, and those made of spans */
    bool has_times;                 /* else times only give the order */
    int64_t duration_ns;            /* of the process's recording */
};

/* Reads all the process's memory events, in time and memory that are linear in them. The history points into
 * `names`, and needs freeing even if it fails. */
int memory_history_load(struct memory_history *history, struct profile *profile, size_t process,
                        const struct names *names, struct error *err);
void memory_heap_free(struct memory_heap *heap);
void memory_history_free(struct memory_history *history);

/* The first with the most live bytes. */
uint32_t memory_peak_moment(const struct memory_heap *heap);
/* The moment that holds at a time. */
uint32_t memory_moment_at(const struct memory_heap *heap, int64_t time_ns);

/* A range of addresses, of a block or of a segment. */
struct memory_extent {
    uint64_t start, end;
    const struct memory_block *block;
    const struct memory_segment *segment;
};

typedef LIST(struct memory_extent) memory_extents;

/* By address; none where the heap has no segments. Neighbouring ranges of an expandable segment are one. */
memory_extents memory_blocks_at(const struct memory_heap *heap, uint32_t moment);
memory_extents memory_segments_at(const struct memory_heap *heap, uint32_t moment);

/* The heap's account at a moment, in one pass over its blocks. `pinning` may be NULL; else it gets a
 * memory_holder_row for each segment that is partly free. */
struct memory_moment_row memory_account(const struct memory_heap *heap, uint32_t moment,
                                        struct row_list *pinning);

/* The frame that stands for a stack: the user's nearest, else the innermost Python one, else autograd's node,
 * else the outermost operator or the innermost function outside the GPU's driver and runtime. */
const struct native_node *memory_stack_subject(const struct native_node *stack);
