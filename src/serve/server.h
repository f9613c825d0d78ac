#pragma once

/* The HTTP server of `gputap view`, on loopback. */

#include "serve/library.h"

struct server;

/* A port of 0 takes any free one. The library may be filled later, and must outlive the server. */
struct server *server_open(struct library *library, int port, struct error *err);
/* With the token. */
const char *server_url(const struct server *server);
/* Serves until SIGINT, SIGTERM or SIGHUP, which it catches from its call of `ready` on. */
void server_run(struct server *server, void (*ready)(const struct server *server, void *context),
                void *context);
void server_close(struct server *server);
