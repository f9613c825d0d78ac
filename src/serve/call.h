#pragma once

/* A request's way from the gate to its reply: on the loop, through a worker, or parked. */

#include "serve/crowd.h"

struct event_base;

/* What a server offers, and to whom. All that it points to must outlive the server. */
struct site {
    const struct gate *gate;
    struct menu menu;
    struct library *library;
    struct fleet *fleet;
};

struct calls *calls_open(struct site site, struct event_base *events, struct crowd *crowd);
/* For evhttp_set_gencb, with the calls as its context. */
void calls_take(struct evhttp_request *http, void *context);
/* Cancels those that are under way, and waits for the workers. The loop must have ended for good. */
void calls_end(struct calls *calls);
/* After calls_end. */
void calls_close(struct calls *calls);
