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

/* What `watch` takes in the same way. The texts may be NULL. */
void record_add_names(char **names, const char *more);
int record_take_step_at(const char *step_at, struct source_choice *sources, struct error *err);
int record_check_cupti(const char *path, struct error *err);
/* The words that follow the options. */
int record_take_command(int argc, char **argv, char *const **command_ret, struct error *err);
