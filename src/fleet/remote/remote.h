#pragma once

/* A capture that a server makes, followed from a terminal. */

#include "fleet/link.h"
#include "fleet/order.h"
#include "report/report.h"

struct remote {
    struct http_client client;
    char id[CAPTURE_ID_SIZE];
    char *console_url; /* what the address of each of its pages begins with */
    json_t *capture;   /* as the server last gave it */
};

/* `plan` is the body of POST /captures. Zero `remote` first; it needs closing even if this fails. */
int remote_start(struct remote *remote, const struct link_options *link, const json_t *plan,
                 struct error *err);

struct follower {
    atomic_bool *wants_cancel; /* for a signal handler to set */
    void (*show)(const json_t *capture);
    void (*warn)(const char *text);
};

/* Waits for the end, also through a restart of the server. It fails unless there is a profile. */
int remote_follow(struct remote *remote, const struct follower *follower, struct error *err);
/* The server makes it, and leaves out of the text the warnings that `remote->capture` has. */
int remote_print_report(struct remote *remote, const struct report_options *options, int fd,
                        struct error *err);
void remote_close(struct remote *remote);
