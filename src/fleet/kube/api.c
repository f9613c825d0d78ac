#include "fleet/kube/api.h"

#include "base/clock.h"
#include "base/text.h"
#include "fleet/link.h"

#include <string.h>

#define CALL_LIMIT_NS (15 * SECOND_NS)
#define REPLY_LIMIT (64 << 20)
#define MESSAGE_WIDTH 300

static bool is_dns_name(const char *text, const char *marks, size_t limit) {
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) {
        bool is_inside = i > 0 && i + 1 < length;
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789", text[i]) &&
            !(is_inside && strchr(marks, text[i])))
            return false;
    }
    return length > 0 && length <= limit;
}

bool kube_is_namespace(const char *text) {
    return is_dns_name(text, "-", 63);
}

bool kube_is_name(const char *text) {
    return is_dns_name(text, "-.", 253);
}

int kube_read_token(const char *path, struct http_client *client, struct error *err) {
    if (link_read_token(&(struct link_options){.token_file = path}, client, err) == 0)
        return 0;
    return error_set(err, "cannot read a service account's token in %s (%s); mount one there", path,
                     err->number ? strerror(err->number) : "it holds none");
}

/* Its 401 and 403 are about the server's own account: passed on, they would sign the user out. */
static void explain_refusal(struct request *request, struct kube_call call, int status, const json_t *reply,
                            struct error *err) {
    AUTO_FREE char *message =
        text_fit(json_string_value(json_object_get(reply, "message")), MESSAGE_WIDTH, TEXT_CUT_MIDDLE);
    if (status == STATUS_BAD_REQUEST && !call.body)
        request_refuse(request, STATUS_BAD_REQUEST, err,
                       "Kubernetes refused the selector (%s); write it as for `kubectl get pods -l`",
                       message);
    else if (status == STATUS_UNAUTHORIZED)
        request_refuse(request, STATUS_BAD_GATEWAY, err,
                       "Kubernetes does not accept the server's token; put a current one in %s",
                       request->fleet->kube->token_path);
    else if (status == STATUS_FORBIDDEN)
        request_refuse(
            request, STATUS_BAD_GATEWAY, err,
            "the server's account may not %s; bind it to an RBAC role that allows that (Kubernetes "
            "says: %s)",
            call.right, message);
    else
        request_refuse(
            request, STATUS_BAD_GATEWAY, err,
            "asked to %s, %s answered %d (%s); check that it is a healthy API server, and try again",
            call.right, request->fleet->kube->url, status, *message ? message : "with no reason");
}

json_t *kube_call(struct request *request, struct http_client *client, struct kube_call call,
                  struct error *err) {
    static const char *const headers[] = {"Accept: " TYPE_JSON, "Content-Type: " TYPE_JSON, NULL};
    const struct kube *kube = request->fleet->kube;
    struct error cause;
    if (kube_read_token(kube->token_path, client, &cause) < 0) {
        request_refuse(request, STATUS_BAD_GATEWAY, err, "%s", cause.message);
        return NULL;
    }
    client->url = client->url ? client->url : must_strdup(kube->url);
    client->ca_file = kube->ca_path;
    client->ignores_proxy = kube->is_in_cluster;
    AUTO_FREE char *body = call.body ? json_dumps(call.body, JSON_COMPACT) : NULL;
    struct http_request asking = {.method = body ? "POST" : NULL,
                                  .path = call.path,
                                  .headers = headers,
                                  .body = body,
                                  .body_size = body ? (int64_t)strlen(body) : 0,
                                  .reply_limit = REPLY_LIMIT,
                                  .timeout_ns = CALL_LIMIT_NS};
    AUTO(http_reply_free) struct http_reply reply = {0};
    if (http_call(client, &asking, &reply, &cause) < 0) {
        request_refuse(request, STATUS_BAD_GATEWAY, err, "cannot ask Kubernetes at %s: %s; check %s",
                       kube->url, cause.message,
                       cause.number == EKEYREJECTED ? "--kubernetes-ca-file"
                                                    : "that the server can reach it");
        return NULL;
    }
    json_auto_t *json = json_loadb(reply.body, reply.size, JSON_ALLOW_NUL, NULL);
    if (reply.status / 100 == 2 && json_is_object(json))
        return json_incref(json);
    explain_refusal(request, call, reply.status, json, err);
    return NULL;
}
