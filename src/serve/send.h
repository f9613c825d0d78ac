#pragma once

#include "serve/exchange.h"

struct evhttp_request;

/* Hands a whole reply to libevent, with `policy` as its Content-Security-Policy. It takes over the reply's
 * bytes or file. */
void send_reply(struct evhttp_request *http, struct exchange *exchange, const char *policy);
