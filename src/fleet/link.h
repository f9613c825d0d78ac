#pragma once

/* A client's way to a gputap server: for the agent, and for `record --server`. */

#include "base/http_client.h"
#include "store/json.h"

#define TOKEN_VARIABLE "GPUTAP_TOKEN"

struct link_options {
    const char *server, *token_file, *ca_file; /* the last two may be NULL */
    bool allows_plain_http;
};

/* Readies a client whose paths lie below /api/v1, without a token. It refuses plain HTTP off loopback, unless
 * that is allowed. */
int link_open(const struct link_options *options, struct http_client *client, struct error *err);
/* Gives the client the token in the file, or else in $GPUTAP_TOKEN, in place of the one that it had. */
int link_read_token(const struct link_options *options, struct http_client *client, struct error *err);
void link_close(struct http_client *client);

/* Sends `body`, which may be NULL, and returns the JSON of a 2xx reply: null if that is empty. Otherwise it
 * returns NULL, with the status in `err->number` as LINK_STATUS makes it. A timeout of 0 is 30 s. */
json_t *link_call(struct http_client *client, const char *method, const char *path, const json_t *body,
                  int64_t timeout_ns, struct error *err);
/* The same, for a request of any kind. */
json_t *link_exchange(struct http_client *client, const struct http_request *request, struct error *err);
#define LINK_STATUS(status) (-(status))

/* Unix nanoseconds travel as strings. What is not one reads as 0. */
json_t *json_unix_ns(int64_t unix_ns);
int64_t json_unix_ns_value(const json_t *json);
