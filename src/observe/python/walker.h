#pragma once

/* Follows one thread's chain of frames from the innermost outwards. Needs only a read callback, and allocates
 * nothing. */

#include "observe/python/layout.h"

#define PYTHON_PAGE_SIZE 4096
#define PYTHON_WALK_PAGES 8
#define PYTHON_OWNER_FIRST_SHIM 3
#define PYTHON_OWNER_LAST 4
#define PYTHON_CODE_TAG_BITS UINT64_C(3)

struct python_raw_frame {
    uint64_t address, caller, code;
    uint64_t instruction; /* an address, or a frame object's count */
    uint32_t bytecode_index;
    uint32_t evaluation; /* as in python_frame */
    /* Its state is rare in a running frame, and usual in one that was left just before it was read. */
    bool is_doubtful;
    bool disowns_callee; /* the frame further in names it as its caller, yet it is in no call */
};

enum python_step {
    PYTHON_STEP_FRAME,
    PYTHON_STEP_END,
    PYTHON_STEP_BROKEN,
};

struct python_walk {
    const struct python_reader *reader;
    const struct python_layout *layout;
    uint64_t next;
    uint64_t cframe;        /* the innermost, until the walk leaves its frames */
    bool was_called_inline; /* the frame before was entered from Python code, with no C in between */
    uint32_t evaluation;    /* of the next frame */
    struct cycle_guard guard;
    /* Neighbouring frames share a page, which one read fetches. */
    uint64_t page_addresses[PYTHON_WALK_PAGES];
    size_t pages_read;
    uint64_t touched_pages[PYTHON_WALK_PAGES]; /* by the last frame objects that were read alone */
    size_t pages_touched;
    uint8_t pages[PYTHON_WALK_PAGES][PYTHON_PAGE_SIZE];
};

/* `thread` is the address of a PyThreadState. False if it cannot be read. */
bool python_walk_start(struct python_walk *walk, const struct python_reader *reader,
                       const struct python_layout *layout, uint64_t thread);
/* Passes over entry shims. */
enum python_step python_walk_next(struct python_walk *walk, struct python_raw_frame *frame);
