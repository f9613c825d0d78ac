#pragma once

/* The HTTP server of `gputap view` and `gputap server`. */

#include "serve/call.h"
#include "serve/listener.h"

struct server {
    struct event_base *events;
    struct crowd *crowd;
    struct calls *calls;
    struct listener listeners[2];
    size_t listener_count;
};

/* It needs server_end and then server_close, unless it fails. The site's library may be filled later. */
int server_open(struct server *server, struct site site, struct crowd_limits limits, struct error *err);
/* At most twice. */
const struct listener *server_listen(struct server *server, struct address address, struct error *err);
/* Serves until SIGINT, SIGTERM or SIGHUP, which it catches from its call of `ready` on. If closing then takes
 * over `seconds_to_end`, the process ends there. */
void server_run(struct server *server, void (*ready)(void *context), void *context, unsigned seconds_to_end);
/* Ends the requests and the connections. The loop's events may still be freed afterwards. */
void server_end(struct server *server);
void server_close(struct server *server);
