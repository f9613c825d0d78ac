#include "fleet/kube/login_client.h"

#include "base/clock.h"
#include "fleet/kube/api.h"
#include "fleet/link.h"

#include <string.h>

static int log_in(struct kube_login *login, struct http_client *client, int64_t now_ns, struct error *err) {
    AUTO(link_close) struct http_client pod = {0};
    if (kube_read_token(login->token_path, &pod, err) < 0)
        return -1;
    json_auto_t *body = json_pack("{ss}", "token", pod.token);
    json_auto_t *reply = link_call(client, "POST", "/kubernetes/login", body, 0, err);
    const char *token;
    json_int_t lifetime_s;
    if (!reply)
        return -1;
    if (json_unpack(reply, "{ss sI}", "token", &token, "lifetime_s", &lifetime_s) < 0 ||
        strlen(token) >= sizeof login->token || lifetime_s < 1 || lifetime_s > LONGEST_LOGIN_S)
        return error_set(err, "%s answered the login with no token; check --server", client->url);
    snprintf(login->token, sizeof login->token, "%s", token);
    login->expiry_ns = now_ns + lifetime_s * SECOND_NS;
    return 0;
}

static int renew(struct kube_login *login, struct http_client *client, struct error *err) {
    int64_t now_ns = clock_now_ns();
    if (now_ns < login->renew_ns)
        return 0;
    free((char *)client->token);
    client->token = NULL;
    int result = log_in(login, client, now_ns, err);
    /* While Kubernetes is away the old token serves, and the tries grow more frequent as its end nears. */
    login->renew_ns = now_ns + (login->expiry_ns - now_ns) / 2;
    return now_ns < login->expiry_ns ? 0 : result;
}

int kube_login_authorize(struct kube_login *login, struct http_client *client, bool was_refused,
                         struct error *err) {
    pthread_mutex_lock(&login->lock);
    /* Unless another thread has replaced that token already. */
    if (was_refused && client->token && strcmp(client->token, login->token) == 0)
        login->renew_ns = login->expiry_ns = 0;
    int result = renew(login, client, err);
    if (result == 0) {
        free((char *)client->token);
        client->token = must_strdup(login->token);
    }
    pthread_mutex_unlock(&login->lock);
    return result;
}
