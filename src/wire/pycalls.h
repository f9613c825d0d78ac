#pragma once

/* The part of the session that is the source `pycalls`'s. A call is sent whole, when it returns, so that a
 * full ring can lose a span but never bend one. */

#include "wire/ring.h"

#define PYCALLS_MOST_OPEN (1 << 15)
#define PYCALLS_LONGEST_NAME 1024

enum pycall_kind { PYCALL_FUNCTION, PYCALL_MODULE, PYCALL_COLLECTION, PYCALL_KIND_COUNT };

struct pycall {
    int64_t start_ns;
    union {
        struct {
            uint32_t file;
            int32_t first_line;
        };
        uint64_t instance; /* of a module: its address */
        struct {
            uint32_t generation, collected;
        };
    };
    uint32_t name; /* of the function, or of the module's class */
    uint32_t kind;
    int32_t inner_tid;
};

struct pycall_record {
    ring_stamp stamp;
    int64_t end_ns;
    struct pycall call;
};

struct pycalls_shared {
    struct {
        struct ring_counters counters;
        struct pycall_record records[1 << 18];
    } ring;
    /* The calls under way; a free place starts at 0. The recorder closes them itself, so that they are kept
     * even if the job is killed, or never gives up the GIL again. */
    struct pycall open[PYCALLS_MOST_OPEN];
};
