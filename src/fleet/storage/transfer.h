#pragma once

/* The client's side of storage: an agent sends its part, and a user fetches a profile. */

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct http_client;

/* Called after each request, and at least once a second while waiting. False gives up. */
struct part_progress {
    bool (*tell)(void *context, int64_t done_bytes, int64_t all_bytes);
    void *context;
};

/* Sends the whole profile in `folder`, and returns 0 once the server holds it durably. It writes nothing to
 * disk. It outlasts a lost network, a restart of the server and a full or busy one, and a later call goes on
 * where an earlier one ended. It fails if the server refuses the part for good, or with ECANCELED. */
int part_send(struct http_client *client, const char *capture, const char *folder,
              struct part_progress progress, struct error *err);

/* Downloads a stored profile to `folder`, which is new or empty, and appears whole or not at all. */
int profile_fetch(struct http_client *client, const char *capture, const char *folder, struct error *err);
