#pragma once

/* The table of services, and the way from a path to its reply. */

#include "serve/exchange.h"

enum { SERVICE_COUNT = 10 };

extern const struct service *const services[SERVICE_COUNT];
extern const struct service library_service, report_service, sql_service, upload_service;

struct seat {
    const struct entry *entry; /* held */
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
enum role route_needs(const struct route *route);
bool route_is_hidden(struct menu menu, const struct route *route);

/* When one of these fails, the error is the reply. */

int router_find_route(struct exchange *exchange, const char *method, const char *path);
/* The route's profile and process. Unless it `may_wait`, it gives 1 for a profile that must be fetched. */
int router_find_subject(struct exchange *exchange, bool may_wait);
/* Both of those. */
int router_find(struct exchange *exchange, const char *method, const char *path);

/* Runs the route that was found, and leaves a whole reply. A route on the loop has no desk. */
void router_answer(struct desk *desk, struct exchange *exchange);
/* Lets go of the profiles that the library has dropped. */
void desk_tidy(struct desk *desk);
void desk_free(struct desk *desk);
