#pragma once

/* The HTTP server of `gputap view`, on loopback. */

#include "serve/library.h"

struct server;

/* A port of 0 takes any free one. The library may be filled later, and must outlive the server. */
struct server *server_open(struct library *library, int port, struct error *err);
/* With the token. */
const char *server_url(const struct server *server);
/* It leads to that URL once. It is for a command line, which the machine's other users can read. */
const char *server_one_time_url(struct server *server);
int server_port(const struct server *server);
/* Serves until SIGINT, SIGTERM or SIGHUP, which it catches from its call of `ready` on. */
void server_run(struct server *server, void (*ready)(struct server *server, void *context), void *context);
void server_close(struct server *server);
