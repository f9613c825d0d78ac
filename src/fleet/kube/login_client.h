#pragma once

/* An agent's side of POST /kubernetes/login. */

#include "base/http_client.h"

#include <pthread.h>

/* Set `token_path`, and `lock` to PTHREAD_MUTEX_INITIALIZER. All threads share it. */
struct kube_login {
    const char *token_path; /* the pod's projected token */
    pthread_mutex_t lock;
    char token[128];
    int64_t renew_ns, expiry_ns;
};

/* What link_read_token is for a token file: gives a client of link_open a current token. Call it before each
 * request. It logs in if half of the token's life is over, or if the server answered the client's last
 * request with 401. A failure may pass, so try again later. */
int kube_login_authorize(struct kube_login *login, struct http_client *client, bool was_refused,
                         struct error *err);
