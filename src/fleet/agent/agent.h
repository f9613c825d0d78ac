#pragma once

/* `gputap agent`: it asks a server what this node should be doing, and does it. */

#include "fleet/link.h"
#include "watch/policy.h"

/* The subcommands of its children, which `gputap --help` does not list. */
#define INVENTORY_TASK "agent-list"
#define RECORDER_TASK "agent-record"

struct agent_options {
    struct link_options link;
    const char *instance, *host;
    const char *state_path;
    const char *kubernetes_token_file, *dcgm_url; /* or NULL */
    int64_t max_disk_bytes;
    const struct watch_policy *watch; /* or NULL */
};

/* Returns 0 after SIGINT, SIGTERM or SIGHUP. It fails only at the start. */
int agent_run(const struct agent_options *options, struct error *err);

/* Writes the node's cards, and its processes if they are wanted, as JSON. */
int inventory_task(bool wants_processes, FILE *out, struct error *err);
/* It takes its work from standard input, and says why it fails on standard error. */
int recorder_task(void);
