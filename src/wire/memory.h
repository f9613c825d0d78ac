#pragma once

/* The part of the session that is the source `memory`'s. A stack is known by a hash of its frames, its key.
 * Each frame is sent once, before the first event that has it; the empty stack's key is 0. */

#include "wire/ring.h"

#define MEMORY_KNOWN_STACKS (1 << 18)

enum memory_record_kind {
    MEMORY_RECORD_PYTHON_FRAME,
    MEMORY_RECORD_NATIVE_FRAME,
    /* PyTorch's caching allocator. Its first record is this one, whose time the listing is of. */
    MEMORY_RECORD_BEGIN,
    MEMORY_RECORD_BLOCK_ALLOC,
    MEMORY_RECORD_BLOCK_FREE,
    MEMORY_RECORD_BLOCK_OOM,
    /* Its listing, which is taken while the job's other threads go on. */
    MEMORY_RECORD_HAS_BLOCK,
    MEMORY_RECORD_HAS_SEGMENT,
    MEMORY_RECORD_HAS_MAPPING,
    MEMORY_RECORD_SETTING,
    MEMORY_RECORD_LISTED,
    /* The driver. */
    MEMORY_RECORD_ALLOC,
    MEMORY_RECORD_FREE,
    MEMORY_RECORD_REFUSED,
    MEMORY_RECORD_CREATE, /* memory behind a handle, which lasts while it is retained or mapped */
    MEMORY_RECORD_RETAIN,
    MEMORY_RECORD_RELEASE,
    MEMORY_RECORD_MAP,
    MEMORY_RECORD_UNMAP,
    MEMORY_RECORD_KIND_COUNT,
};

enum memory_record_flag {
    MEMORY_FLAG_PINNED = 1,
    MEMORY_FLAG_FOR_ALLOCATOR = 2, /* a call to the driver that the caching allocator made */
    MEMORY_FLAG_SMALL = 4,         /* a listed segment for small blocks */
    MEMORY_FLAG_POOLED = 8,        /* ordered by a stream, and so too frequent to unwind each */
};

struct memory_event {
    int64_t time_ns;
    uint64_t address, bytes, stream, stack;
    union {
        struct {
            uint64_t allocated_bytes, reserved_bytes; /* the allocator's totals after a block's event */
        };
        struct {
            uint64_t handle, footprint_bytes; /* the second, where the driver takes more than was asked */
            uint64_t caller_stack;            /* with MEMORY_FLAG_FOR_ALLOCATOR: what called the allocator */
        };
        uint64_t pool[2]; /* of a listed segment */
    };
};

struct memory_record {
    ring_stamp stamp;
    uint8_t kind, flags;
    uint16_t device;
    int32_t inner_tid;
    union {
        struct memory_event event; /* the `address` of an out-of-memory is the card's free bytes, plus 1 */
        struct {
            uint64_t stack, parent;
            uint64_t address; /* of a native frame: within its call */
            uint32_t function, file;
            int32_t line;
        } frame;
        struct {
            uint32_t name, value;
        } setting;
    };
};

struct memory_shared {
    struct {
        struct ring_counters counters;
        struct memory_record records[1 << 17];
    } ring;
    /* The probe's set of the keys that it has sent. It lies here so that each capture begins with none. */
    _Atomic uint64_t known_stacks[MEMORY_KNOWN_STACKS];
};
