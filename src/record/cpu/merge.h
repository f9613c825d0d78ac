#pragma once

/* Puts Python frames in the place of the native frames of the interpreter's loop that runs them. */

#include "record/cpu/stack_table.h"

struct merger {
    struct stack_table table;
    struct python_sampler *python; /* NULL for a process without Python */
    const struct binary *interpreter;
    uint64_t loop, loop_stack_bytes; /* of _PyEval_EvalFrameDefault; the second is learned */
};

struct merged_stack {
    uint32_t id;
    enum python_merge python;
};

/* What is known of the Python frames that go with a native stack. */
struct python_side {
    enum python_merge certainty; /* exact, likely or missing */
    struct python_frames frames;
    bool lacks_inner;
};

void merger_find_interpreter(struct merger *merger, struct code_map *map);
/* Whether the interpreter's loop is among the frames. */
bool merger_sees_python(struct merger *merger, const struct native_stack *stack);
/* Python frames that do not fit the native ones are left out. */
struct merged_stack merger_add(struct merger *merger, const struct native_stack *stack,
                               const struct python_side *side);
