#pragma once

#include "cli/cli.h"
#include "watch/policy.h"

struct watch_request {
    struct watch_policy policy;
    /* The rest is not for an agent. */
    char *const *command;   /* or NULL */
    const char *folder;     /* or NULL */
    int64_t max_disk_bytes; /* or 0 */
    bool json;
};

/* A failure is wrong usage. The choice of processes is the caller's to check. */
int watch_parse_options(int argc, char **argv, struct watch_request *request, struct error *err);
/* How many ways of choosing processes were given. */
int watch_count_choices(const struct watch_request *request);
