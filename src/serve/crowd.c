#include "serve/crowd.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A buffer's callback gets one pointer, which is the connection. One thread serves one crowd. */
static _Thread_local struct crowd *this_crowd;

static ino_t socket_inode(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* libevent does not say when it closes one. */
static void forget_closed(struct crowd *crowd) {
    size_t kept = 0;
    for (size_t i = 0; i < crowd->count; i++)
        if (socket_inode(crowd->connections[i].fd) == crowd->connections[i].inode)
            crowd->connections[kept++] = crowd->connections[i];
    crowd->count = kept;
}

/* Only now has the connection its descriptor. */
static void take_first_bytes(struct evbuffer *input, const struct evbuffer_cb_info *change, void *link) {
    (void)change;
    evbuffer_remove_cb(input, take_first_bytes, link);
    struct crowd *crowd = this_crowd;
    if (crowd->count == MAX_CONNECTIONS)
        forget_closed(crowd);
    if (crowd->count == MAX_CONNECTIONS) {
        shutdown(crowd->connections->fd, SHUT_RDWR);
        memmove(crowd->connections, crowd->connections + 1, --crowd->count * sizeof *crowd->connections);
    }
    int fd = bufferevent_getfd(link);
    crowd->connections[crowd->count++] = (struct connection){fd, socket_inode(fd)};
}

struct bufferevent *crowd_admit(struct event_base *events, void *crowd) {
    this_crowd = crowd;
    struct bufferevent *link = bufferevent_socket_new(events, -1, 0);
    if (link)
        evbuffer_add_cb(bufferevent_get_input(link), take_first_bytes, link);
    return link;
}
