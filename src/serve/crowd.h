#pragma once

/* Bounds the connections and their requests. A connection is a stranger's until it shows a valid token.
 * Strangers and members have limits of their own, so that no stranger can use up what a member needs. */

#include "serve/gate.h"
#include "serve/pace.h"

#define MAX_HEADER_BYTES (64 << 10)

struct bufferevent;

struct crowd_limits {
    size_t strangers, members; /* connections */
    struct pace stranger_pace; /* of one address */
    struct pace member_pace;   /* of one token's name */
};

struct crowd_counts {
    size_t strangers, members;
    uint64_t pushed_out;
};

struct crowd *crowd_open(const struct gate *gate, struct crowd_limits limits);
/* Takes in a link that libevent's HTTP server is about to give a new connection. Past the limit, that ends
 * the oldest connection of the address with the most strangers. */
void crowd_admit(struct crowd *crowd, struct bufferevent *link);
/* Counts a request, and its connection, as its caller's. On refusal the error is the reply. */
int crowd_count(struct crowd *crowd, struct evhttp_request *http, struct exchange *exchange);
struct crowd_counts crowd_counts(const struct crowd *crowd);
/* After the HTTP server is freed. */
void crowd_close(struct crowd *crowd);
