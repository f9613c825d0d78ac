#pragma once

/* A port that takes HTTP connections. */

#include "base/error.h"

#include <stdbool.h>

struct address {
    const char *host; /* an IPv4 or IPv6 address, or a name */
    int port;         /* 0 is any free one */
    const char *certificate_file, *key_file;
    bool allows_plain_http; /* off loopback */
};

#define LOOPBACK "127.0.0.1"

struct listener {
    struct evhttp *http;
    struct tls *tls;
    struct crowd *crowd;
    int port;
    bool is_loopback;
    char *origin; /* as in https://host:7470, where an address that means all of them is this host's name */
};

struct event_base;
struct evhttp_request;

/* It must not move afterwards, and needs listener_close even if it fails. */
int listener_open(struct listener *listener, struct event_base *events, struct crowd *crowd,
                  struct address address, struct error *err);
/* Call it before a reply is sent. libevent would else count a long download as idle, as nothing comes in. */
void listener_allow_long_reply(struct evhttp_request *http);
/* Ends its connections too. */
void listener_close(struct listener *listener);
