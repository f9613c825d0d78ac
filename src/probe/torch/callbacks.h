#pragma once

/* What the job's threads run around each operator. Both can still run long after their removal. */

#include <stdatomic.h>

enum callback_mode {
    CALLBACKS_IDLE,
    CALLBACKS_RECORD,
    CALLBACKS_RECORD_SHAPES,
    CALLBACKS_INHERITED, /* by a forked child, which has yet to remove them */
};

extern _Atomic int callback_mode;

void **callback_start(void **context_ret, const void *function);
void callback_end(const void *function, void *context);

/* For the first operator of a forked child. It does not wait. */
void torch_disown_callbacks(void);
