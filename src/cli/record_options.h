#pragma once

#include "fleet/link.h"
#include "record/capture.h"

/* What only --server takes. Each text may be NULL. */
struct remote_options {
    struct link_options link;
    LIST(const char *) instances;
    const char *namespace, *selector, *name;
    int64_t node_timeout_ns; /* or 0 */
    bool has_any;
};

struct record_request {
    struct capture_options capture;
    struct remote_options remote;
    LIST(const char *) pods; /* at most one without a server */
    const char *container;   /* or NULL */
    bool all_gpu, json;
};

/* A failure is wrong usage. */
int record_parse_options(int argc, char **argv, struct record_request *request, struct error *err);
void record_request_free(struct record_request *request);
