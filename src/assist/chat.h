#pragma once

/* A client of an OpenAI-compatible chat-completions URL. */

#include "base/secrets.h"
#include "fleet/link.h"

#define KEY_VARIABLE "GPUTAP_MODEL_KEY"

struct chat_options {
    struct link_options link; /* its token is the key, which may be absent */
    int64_t max_bytes;        /* of all requests together */
};

struct chat {
    struct http_client client;
    struct secrets key;
    int64_t max_bytes, sent_bytes;
};

/* It needs chat_close even if it fails. */
int chat_open(struct chat *chat, const struct chat_options *options, struct error *err);
/* The reply's first choice, which has a `message`. It tries again after a passing fault. The error's number
 * is EMSGSIZE if a shorter request might do. */
json_t *chat_complete(struct chat *chat, const json_t *request, int64_t deadline_ns, struct error *err);
void chat_close(struct chat *chat);
