#pragma once

/* What the server asks of Kubernetes: where pods run, and which node an agent is on. */

#include "fleet/order.h"
#include "serve/route.h"

/* Where `url` is NULL, a pod's own variables and service account stand in for the first three. */
struct kube_options {
    const char *url, *ca_path, *token_path;
    const char *agent_account; /* NAMESPACE/NAME of the agents' service account; NULL turns logins off */
    int64_t login_s;           /* how long a login lasts; 0 is an hour */
};

/* Makes no call. It leaves fleet->kube NULL, which is no failure, where nothing names an API server. */
int kube_open(struct fleet *fleet, struct error *err);
void kube_close(struct fleet *fleet);

/* GET /pods and POST /kubernetes/login. */
extern const struct service kube_service;

/* One pod by its name, or those that match a label selector, or all of the namespace. */
struct pod_query {
    const char *namespace, *name, *selector;
};

struct pod {
    char namespace[64], name[254];
    char instance[254]; /* its node; empty until it is scheduled */
    char phase[16];     /* Pending, Running, Succeeded, Failed or Unknown */
    struct pod_uid uid; /* as its cgroups have it */
};

typedef LIST(struct pod) pod_list;

/* Appends the pods, in any phase; a name that no pod has is a failure. It waits for the API server, so it is
 * not for a route on the event loop. A failure has refused the request with the fitting status, also where
 * the server knows of no Kubernetes. */
int kube_find_pods(struct request *request, const struct pod_query *query, pod_list *pods, struct error *err);
