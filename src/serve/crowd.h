#pragma once

/* Bounds the connections. libevent holds a whole body in memory before anyone can check the token, so this is
 * what bounds the memory that a stranger on this machine can take. */

#include <stddef.h>
#include <sys/types.h>

#define MAX_CONNECTIONS 100

struct event_base;

/* Zero is an empty one. */
struct crowd {
    struct connection {
        int fd;
        ino_t inode;
    } connections[MAX_CONNECTIONS]; /* the oldest first */
    size_t count;
};

/* For evhttp_set_bevcb. Past the limit, a new connection ends the oldest. */
struct bufferevent *crowd_admit(struct event_base *events, void *crowd);
