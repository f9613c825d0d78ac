#pragma once

/* `gputap server`, from its start to its end. */

#include "fleet/fleet.h"
#include "serve/listener.h"

#define DEFAULT_PORT 7470

struct hub_options {
    struct fleet_options fleet;
    struct address address;
    bool has_local_agent;
    const char *scratch;
    /* Once it serves. `first_token` is NULL unless there was no operator's token, and one was made. */
    void (*announce)(const struct fleet_options *fleet, const struct listener *listener,
                     const char *first_token);
};

/* Serves until SIGINT, SIGTERM or SIGHUP. */
int hub_run(struct hub_options options, struct error *err);
