#pragma once

/* One request and its reply, apart from HTTP, so that an export can ask the routes too. */

#include "serve/library.h"
#include "serve/route.h"

#define API_ROOT "/api/v1"
#define MAX_BODY_BYTES (2 << 20)
#define CANCELLED "the request was cancelled; keep the connection open"

struct parameter {
    char *name, *value;
};

/* The services of one server. Of two routes with the same method and path, the earlier counts. */
struct menu {
    const struct service *const *services;
    size_t count;
};

struct exchange {
    struct menu menu;
    struct library *library;
    struct fleet *fleet;
    struct caller caller;
    struct call *call; /* NULL in an export */
    LIST(struct parameter) parameters;
    const void *body;
    size_t body_size;
    int client_fd; /* or -1 */

    /* What the path leads to. */
    size_t service;
    const struct route *route;
    const struct entry *entry, *other_entry; /* held */
    size_t process;

    enum http_status status;
    const char *content_type;
    FILE *stream;
    char *reply;
    size_t reply_size;
    int file_fd; /* or -1. It is the reply, unless that is an error. */
    char *disposition;
};

/* Its menu is that of `gputap view`. */
void exchange_open(struct exchange *exchange, struct library *library);
/* Decodes a query, which may be NULL. On failure the error is the reply. */
int exchange_take_query(struct exchange *exchange, const char *query);
void exchange_add_parameter(struct exchange *exchange, const char *name, const char *value, size_t size);
const char *exchange_parameter(const struct exchange *exchange, const char *name);
bool exchange_is_cancelled(const struct exchange *exchange);
/* Makes an error the reply. Returns -1. */
int exchange_fail(struct exchange *exchange, enum http_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for a route's error: a fault of the server's, unless the route has set a status. */
int exchange_fail_with(struct exchange *exchange, const struct error *err);
/* Makes `reply` whole. */
void exchange_end_reply(struct exchange *exchange);
void exchange_close(struct exchange *exchange);
