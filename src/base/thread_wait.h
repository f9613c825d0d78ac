#pragma once

/* What a blocked thread waits for. */
enum thread_wait {
    WAIT_NONE, /* it could run, or that is not known */
    WAIT_GIL,
    WAIT_LOCK, /* or a condition, as in a queue */
    WAIT_SLEEP,
    WAIT_DISK,
    WAIT_INPUT, /* a socket, a pipe, a device or a child */
};
