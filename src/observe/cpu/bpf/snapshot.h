#pragma once

/* What the program in the kernel and the recorder share. */

#include <linux/types.h>

#define SNAPSHOT_MAX_FRAMES 338
#define SNAPSHOT_FRAME_BYTES 128 /* a frame's fields all lie within these */
/* A link's cookie is the address of a PyThreadState, with a number of the link's above it. */
#define SNAPSHOT_ADDRESS_BITS 48

/* As in python_offsets. */
struct snapshot_layout {
    __u32 thread_frame, thread_pthread, has_cframe, cframe_frame;
    __u32 frame_size, frame_caller, frame_code, frame_instruction, frame_state, frame_is_entry,
        frame_bytecode_index;
};

struct snapshot_frame {
    __u64 code, instruction;
    __u32 bytecode_index;
    __u8 state, is_entry, unused[2];
};

enum snapshot_end { SNAPSHOT_BROKEN, SNAPSHOT_WHOLE, SNAPSHOT_CUT };

struct snapshot {
    __u64 cookie, time_ns, pthread;
    __u32 depth, end;
    struct snapshot_frame frames[SNAPSHOT_MAX_FRAMES]; /* innermost first */
};
