#pragma once

/* Turns a thread's registers and stack into its native frames. */

#include "observe/cpu/code_map.h"

#define UNWIND_MAX_DEPTH 1024

/* A thread's stack, from its stack pointer up. */
struct stack_copy {
    uint64_t start;
    uint8_t *bytes;
    size_t size;
    /* For a thread that stands still, the copy grows from the job's memory as needed, up to this. Else 0. */
    size_t capacity;
};

struct native_frame {
    const struct binary *binary; /* NULL for generated code */
    uint64_t function;           /* its start as the binary counts; without unwind rules, the instruction */
    uint64_t stack_bytes;        /* 0 if that is not known */
    bool is_split_off;           /* as in frame_rules */
    bool has_guessed_caller;     /* it has no rules, so a frame may be missing or wrong above it */
};

enum unwind_end { UNWIND_WHOLE, UNWIND_CUT, UNWIND_FAILED };

struct native_stack {
    struct native_frame frames[UNWIND_MAX_DEPTH]; /* innermost first */
    size_t depth;
    enum unwind_end end;
};

/* It needs the stack and instruction pointers, and uses whichever other registers are known. */
void unwind(struct code_map *map, struct registers registers, struct stack_copy *copy,
            struct native_stack *stack);
