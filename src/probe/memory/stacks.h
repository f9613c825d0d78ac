#pragma once

/* The stack of the thread that allocates, taken on that thread, with or without the GIL. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of deeper stacks, the innermost frames are kept. */
#define STACK_MOST_PYTHON 192
#define STACK_MOST_NATIVE 96

struct stack_frame {
    const void *place; /* a code object, or an address within a native call */
    uint64_t identity;
    int64_t offset; /* in the bytecode */
};

/* Outermost first: the Python frames, and then the native ones that the last of them called. */
struct stack {
    size_t python_depth, depth;
    struct stack_frame frames[STACK_MOST_PYTHON + STACK_MOST_NATIVE];
};

/* Begins the stack. */
void stack_take_python(struct stack *stack);
void stack_add_native(struct stack *stack);
/* Of the outermost `depth` frames. */
uint64_t stack_key(const struct stack *stack, size_t depth);
/* Sends the frames that the recorder lacks, and returns the key; 0 if there is no room for them. */
uint64_t stack_send(const struct stack *stack);
/* Turns what was added from `first` on, innermost first, round. */
void stack_reverse(struct stack *stack, size_t first);

/* For the probe's thread. Until each has been called, stacks lack such frames. */
void stack_allow_python(void);
void stack_allow_native(void);
/* With the GIL. Python frees the frames of daemon threads as it shuts down, so reading must end before. */
void stack_guard_python_exit(void);
void stack_unguard_python_exit(void);
/* In a forked child. */
void stack_forget_readers(void);

struct memory_record;
void stack_describe_python(const struct stack_frame *frame, struct memory_record *record);
