#include "fleet/hub/routes.h"

#include "fleet/fleet.h"

static int tell_health(struct request *request, struct error *err) {
    return reply_json(request, json_pack("{ss}", "status", "ok"), err);
}

static int describe_caller(struct request *request, struct error *err) {
    return reply_json(request,
                      json_pack("{ss ss ss sb}", "role", role_name(request->caller.role), "name",
                                request->caller.name, "version", GPUTAP_VERSION, "has_kubernetes",
                                request->fleet->kube != NULL),
                      err);
}

static int print_metrics(struct request *request, struct error *err) {
    (void)err;
    for (size_t i = 0; i < fleet_part_count; i++)
        if (fleet_parts[i].measure)
            fleet_parts[i].measure(request->fleet);
    metrics_print(request->fleet, reply_stream(request, "text/plain; version=0.0.4; charset=utf-8"));
    return 0;
}

static int print_openapi(struct request *request, struct error *err) {
    (void)err;
    static const char text[] = {
#include "fleet/hub/openapi_bytes.h"
    };
    fwrite(text, 1, sizeof text, reply_stream(request, TYPE_JSON));
    return 0;
}

static int list_audit(struct request *request, struct error *err) {
    int64_t before = INT64_MAX, limit = 100;
    if (request_integer(request, "before", 0, INT64_MAX, &before, err) < 0 ||
        request_integer(request, "limit", 1, 1000, &limit, err) < 0)
        return -1;
    json_t *json = audit_read(request->fleet, request_text(request, "q"), before, limit, err);
    return json ? reply_json(request, json, err) : -1;
}

static const struct route routes[] = {
    {"/health", tell_health, .needs = ROLE_NONE, .is_on_loop = true},
    {"/me", describe_caller, .needs = ROLE_VIEWER, .is_on_loop = true},
    {"/metrics", print_metrics, .needs = ROLE_VIEWER, .is_on_loop = true},
    {"/openapi.json", print_openapi, .needs = ROLE_VIEWER, .is_on_loop = true},
    {"/audit", list_audit, .needs = ROLE_OPERATOR},
    {0},
};

const struct service hub_service = {.routes = routes};
