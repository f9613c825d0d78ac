#pragma once

/* The rows of the source `memory`. A stack is an id of native_stacks, which holds Python frames too. */

#include "store/memory/settings.h"
#include "store/schema.h"

enum memory_space {
    MEMORY_ALLOCATOR, /* PyTorch's caching allocator */
    MEMORY_DRIVER,    /* straight from the driver, the allocator's own segments aside */
    MEMORY_PINNED,    /* on the host */
};

enum memory_action {
    MEMORY_ALLOC,
    MEMORY_FREE_REQUESTED, /* other streams may still use the block */
    MEMORY_FREE,
    MEMORY_SEGMENT_ALLOC,
    MEMORY_SEGMENT_FREE,
    MEMORY_SEGMENT_MAP, /* a range of an expandable segment */
    MEMORY_SEGMENT_UNMAP,
    MEMORY_OOM,
    MEMORY_SNAPSHOT, /* the job took one */
    MEMORY_OTHER,
    MEMORY_RETRY, /* the allocator gave up its cache to serve the request */
    /* What exists at this instant, whether or not it was seen to begin. */
    MEMORY_HAS_BLOCK,
    MEMORY_HAS_SEGMENT,
    MEMORY_HAS_MAPPING,
    MEMORY_HAS_PENDING_BLOCK, /* one whose free has been requested */
    MEMORY_HAS_NO_MORE,       /* the rows above have listed everything */
    MEMORY_ACTION_COUNT,
};

/* The actions before this are those of PyTorch's own history. */
#define MEMORY_TRACE_ACTIONS MEMORY_RETRY
/* No size or total is larger, so that sums cannot overflow. */
#define MAX_MEMORY_BYTES (INT64_C(1) << 46)
/* Nor are the sizes of all a process's events together, its failed requests aside. */
#define MAX_MEMORY_TOTAL_BYTES (INT64_C(1) << 60)

enum memory_size_class { MEMORY_CLASS_UNKNOWN, MEMORY_CLASS_SMALL, MEMORY_CLASS_LARGE };

enum memory_moment_kind {
    MOMENT_END,
    MOMENT_PEAK,
    MOMENT_OOM,
    MOMENT_RETRY,
    MOMENT_RESERVE, /* just before the request that took reserved bytes to their highest */
};

enum memory_step_origin { MEMORY_STEPS_NONE, MEMORY_STEPS_PROCESS, MEMORY_STEPS_ALLOCATIONS };

extern const struct labels memory_space_labels, memory_action_labels, memory_size_class_labels,
    memory_moment_kind_labels, memory_step_origin_labels;

/* A private pool's name, from its two ids. */
#define MEMORY_POOL_FORMAT "(%" PRId64 ", %" PRId64 ")"

/* Rows of equal time keep the order in which they were added. What is not known is 0. */
struct memory_event_row {
    int64_t time_ns;
    uint64_t address;
    int64_t bytes;           /* of the block, segment or failed request, as the allocator rounds it */
    int64_t requested_bytes; /* as the program asked */
    /* The allocator's totals after the event, where nothing lists its segments. */
    int64_t allocated_bytes, reserved_bytes;
    int64_t device_free_bytes; /* at a failed request, or UNKNOWN_NUMBER */
    uint64_t stream;
    uint32_t action; /* enum memory_action */
    uint32_t space;  /* enum memory_space */
    uint32_t device;
    uint32_t pool;       /* a name, of a private pool such as a CUDA graph's */
    uint32_t size_class; /* enum memory_size_class */
    uint32_t tid;
    uint32_t stack_id; /* without one, the spans that are open on the thread stand in */
    uint32_t unused;
};

#define MEMORY_HEAP_COLUMNS COLUMN(device), LABELLED(space, memory_space_labels)
#define MEMORY_EVENT_COLUMNS                                                                             \
    COLUMN(time_ns), LABELLED(action, memory_action_labels), MEMORY_HEAP_COLUMNS, COLUMN(address),       \
        COLUMN(bytes), COLUMN(requested_bytes), COLUMN(stream), NAMED("pool_id", pool),                  \
        LABELLED(size_class, memory_size_class_labels), COLUMN(tid), NAMED("native_stack_id", stack_id), \
        COLUMN(allocated_bytes), COLUMN(reserved_bytes), COLUMN(device_free_bytes)

struct memory_setting_row {
    uint32_t name, value; /* names */
};

#define MEMORY_SETTING_COLUMNS NAMED("name_id", name), NAMED("value_id", value)

/* In the summaries a heap is one space of one device, and what is not known is UNKNOWN_NUMBER. Live bytes are
 * as requested where that is known. */
struct memory_summary_row {
    int64_t actions[MEMORY_TRACE_ACTIONS + 1]; /* and retries */
    int64_t unmatched;                         /* blocks and segments whose end was not recorded */
    int64_t baseline_bytes, peak_bytes, peak_reserved_bytes;
    /* The window of steps in which growth is measured, after those that warm up. */
    int64_t first_step, steps, window_ns;
    int64_t growth_bytes, leaked_bytes;
    int64_t replaced_bytes;     /* older blocks that were freed as steadily, and not made again */
    int64_t floor_growth_bytes; /* of its lowest level, which does not depend on where steps are cut */
    /* How far the highest totals so far rose in it; and for reserved bytes, in how many steps. */
    int64_t peak_growth_bytes, reserved_growth_bytes, reserving_steps, last_reserving_step;
    uint32_t device, space;
    uint32_t step_origin;             /* enum memory_step_origin */
    uint32_t step_stack_id;           /* with MEMORY_STEPS_ALLOCATIONS: the allocation that begins each */
    uint32_t variable, configuration; /* names: the allocator's environment variable, and its value */
    bool is_expandable, can_expand, limits_splits;
    bool knows_baseline; /* else totals count only what the recording saw */
    bool has_times;
    bool sees_driver; /* so that a device with no heap of the driver's had no such allocation */
};

#define MEMORY_SUMMARY_COLUMNS                                                                            \
    MEMORY_HEAP_COLUMNS, NAMED("allocs", actions[MEMORY_ALLOC]),                                          \
        NAMED("free_requests", actions[MEMORY_FREE_REQUESTED]), NAMED("frees", actions[MEMORY_FREE]),     \
        NAMED("segment_allocs", actions[MEMORY_SEGMENT_ALLOC]),                                           \
        NAMED("segment_frees", actions[MEMORY_SEGMENT_FREE]),                                             \
        NAMED("segment_maps", actions[MEMORY_SEGMENT_MAP]),                                               \
        NAMED("segment_unmaps", actions[MEMORY_SEGMENT_UNMAP]), NAMED("ooms", actions[MEMORY_OOM]),       \
        NAMED("snapshots", actions[MEMORY_SNAPSHOT]), NAMED("others", actions[MEMORY_OTHER]),             \
        NAMED("retries", actions[MEMORY_RETRY]), COLUMN(unmatched), COLUMN(knows_baseline),               \
        COLUMN(has_times), COLUMN(baseline_bytes), COLUMN(peak_bytes), COLUMN(peak_reserved_bytes),       \
        LABELLED(step_origin, memory_step_origin_labels), NAMED("step_frame_id", step_stack_id),          \
        COLUMN(steps), COLUMN(first_step), COLUMN(window_ns), COLUMN(growth_bytes), COLUMN(leaked_bytes), \
        COLUMN(replaced_bytes), COLUMN(floor_growth_bytes), COLUMN(peak_growth_bytes),                    \
        COLUMN(reserved_growth_bytes), COLUMN(reserving_steps), COLUMN(last_reserving_step),              \
        NAMED("variable_id", variable), NAMED("configuration_id", configuration), COLUMN(is_expandable),  \
        COLUMN(can_expand), COLUMN(limits_splits), COLUMN(sees_driver)

/* A heap's account at one moment. */
struct memory_moment_row {
    int64_t time_ns, step;
    int64_t blocks, live_bytes;
    /* Reserved bytes are these three: blocks in use, blocks that wait for a stream, and the cache. */
    int64_t allocated_bytes, pending_bytes, free_bytes;
    int64_t requested_bytes; /* of the blocks in use */
    int64_t reserved_bytes, segments;
    /* Parts of the cache: in private pools; and, outside them, in segments that also hold a block. */
    int64_t private_free_bytes, split_free_bytes;
    int64_t largest_free_bytes;               /* outside private pools */
    int64_t request_bytes, device_free_bytes; /* of its request */
    uint32_t id;
    uint32_t device, space;
    uint32_t kind;     /* enum memory_moment_kind */
    uint32_t stack_id; /* of its request */
};

#define MEMORY_MOMENT_COLUMNS                                                                             \
    COLUMN(id), MEMORY_HEAP_COLUMNS, LABELLED(kind, memory_moment_kind_labels), COLUMN(time_ns),          \
        COLUMN(step), COLUMN(blocks), COLUMN(live_bytes), COLUMN(allocated_bytes), COLUMN(pending_bytes), \
        COLUMN(free_bytes), COLUMN(requested_bytes), COLUMN(reserved_bytes), COLUMN(segments),            \
        COLUMN(private_free_bytes), COLUMN(split_free_bytes), COLUMN(largest_free_bytes),                 \
        COLUMN(request_bytes), COLUMN(device_free_bytes), NAMED("frame_id", stack_id)

enum memory_measure {
    MEASURE_LIVE,      /* live at the moment */
    MEASURE_PINNING,   /* free then, in segments whose smallest block the stack holds */
    MEASURE_GROWTH,    /* live after the window of steps, less live before it */
    MEASURE_LEAKED,    /* allocated in the window and never freed, by a stack that does so steadily */
    MEASURE_RESERVING, /* what its requests in the window added to the highest reserved bytes */
    MEASURE_COUNT,
};

extern const struct labels memory_measure_labels;

/* One of the largest stacks by one measure; or of the largest lines, each with its largest stack. */
struct memory_holder_row {
    int64_t bytes, blocks;
    uint32_t moment_id; /* for the measures of steps, that of the heap's end */
    uint32_t measure;   /* enum memory_measure */
    uint32_t stack_id;
    bool of_line;
};

#define MEMORY_HOLDER_COLUMNS                                                     \
    COLUMN(moment_id), LABELLED(measure, memory_measure_labels), COLUMN(of_line), \
        NAMED("frame_id", stack_id), COLUMN(bytes), COLUMN(blocks)

/* One step of a heap, or several neighbours where there are very many. */
struct memory_step_row {
    int64_t step, start_ns, end_ns;
    int64_t live_bytes, reserved_bytes; /* at its end */
    int64_t peak_bytes;
    uint32_t device, space;
};

#define MEMORY_STEP_COLUMNS                                                                  \
    MEMORY_HEAP_COLUMNS, COLUMN(step), COLUMN(start_ns), COLUMN(end_ns), COLUMN(live_bytes), \
        COLUMN(peak_bytes), COLUMN(reserved_bytes)
