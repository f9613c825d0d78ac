#pragma once

/* The table of services, and the way from a path to its reply. */

#include "serve/exchange.h"

enum { SERVICE_COUNT = 8 };

extern const struct service *const services[SERVICE_COUNT];
extern const struct service library_service, report_service, sql_service, upload_service;

struct seat {
    const struct entry *entry;
    struct profile *profile;
    void *state;
};

/* What one thread keeps for one service. Zero is an empty one. */
struct desk {
    const struct service *service;
    void *state;          /* for routes that have no profile */
    struct seat seats[2]; /* for the profiles that it was last asked about, the latest first */
};

const char *route_method(const struct route *route);
/* Its whole path, which the caller frees. */
char *route_pattern(const struct route *route);
/* Fills in what the path leads to. On failure the error is the reply. */
int router_find(struct exchange *exchange, const char *method, const char *path);
/* Runs the route that was found, and leaves a whole reply. */
void router_answer(struct desk *desk, struct exchange *exchange);
void desk_free(struct desk *desk);
