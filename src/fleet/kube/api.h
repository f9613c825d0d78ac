#pragma once

/* Calls to the Kubernetes API server. */

#include "base/http_client.h"
#include "fleet/fleet.h"

#define LONGEST_LOGIN_S 86400

/* It never changes, so any thread may use it. */
struct kube {
    char *url;
    const char *ca_path, *token_path;
    bool is_in_cluster;
    char *agent_user; /* the agents' service account, as a TokenReview names it; or NULL */
    int64_t login_s;
};

struct kube_call {
    const char *path;   /* already escaped */
    const json_t *body; /* which makes it a POST */
    const char *right;  /* what RBAC must allow, as in "list pods in namespace ml" */
};

/* The reply, or NULL once the request has been refused. `client` starts as zero, keeps the connection between
 * calls, and needs link_close. */
json_t *kube_call(struct request *request, struct http_client *client, struct kube_call call,
                  struct error *err);

/* Gives the client the service-account token in a file. Call it for each use: the kubelet replaces the file.
 */
int kube_read_token(const char *path, struct http_client *client, struct error *err);

/* The rules of Kubernetes for a namespace, and for a pod or a service account. */
bool kube_is_namespace(const char *text);
bool kube_is_name(const char *text);

int kube_answer_pods(struct request *request, struct error *err);
int kube_answer_login(struct request *request, struct error *err);

#define LOGIN_BUCKETS 4096

/* The state of the thread that answers logins. */
struct login_limits {
    int64_t paid_until_ns[LOGIN_BUCKETS]; /* by the hash of an address */
};
