/* Unwinds with libgcc, as the job's own exceptions do. */

#include "probe/libraries.h"
#include "probe/memory/stacks.h"
#include "probe/python/api.h"

#include <stdatomic.h>

enum { GO_ON = 0, STOP = 5 }; /* _URC_NO_REASON and _URC_END_OF_STACK */

static struct unwinder {
    int (*backtrace)(int (*visit)(void *frame, void *context), void *context);
    uintptr_t (*address)(void *frame);
} unwinder;

static _Atomic bool is_allowed;
static struct library_extent probe, interpreter;

void stack_allow_native(void) {
    static const struct library_function functions[] = {
        {"_Unwind_Backtrace", offsetof(struct unwinder, backtrace)},
        {"_Unwind_GetIP", offsetof(struct unwinder, address)},
        {0}};
    if (!interpreter.end && py._PyEval_EvalFrameDefault)
        interpreter = libraries_extent_at(py._PyEval_EvalFrameDefault);
    static bool has_tried;
    if (has_tried)
        return;
    has_tried = true;
    void *library = libraries_open("libgcc_s.so.1", 0);
    probe = libraries_extent_at(&probe);
    is_allowed = library && !libraries_bind(library, functions, &unwinder);
}

static int visit(void *frame, void *context) {
    struct stack *stack = context;
    uintptr_t address = unwinder.address(frame) - 1; /* it returns to the next instruction */
    if (address == UINTPTR_MAX || (stack->python_depth && library_extent_holds(interpreter, address)))
        return STOP;
    if (!library_extent_holds(probe, address))
        stack->frames[stack->depth++] = (struct stack_frame){(const void *)address, address, 0};
    return stack->depth < stack->python_depth + STACK_MOST_NATIVE ? GO_ON : STOP;
}

void stack_add_native(struct stack *stack) {
    if (is_allowed)
        unwinder.backtrace(visit, stack);
    stack_reverse(stack, stack->python_depth);
}
