#include "fleet/dispatch/plan.h"

#include "fleet/dispatch/history.h"
#include "fleet/dispatch/live.h"
#include "fleet/dispatch/nodes.h"
#include "fleet/hub/capture_list.h"
#include "fleet/kube/kube.h"
#include "serve/gate.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#define MAX_NODES 4096
/* Each is a call to the API server. */
#define MAX_POD_QUERIES 256
#define MAX_NAME_BYTES 200
#define USUAL_NODE_TIMEOUT_MS 30000
#define SHORTEST_NODE_TIMEOUT_MS 1000
#define LONGEST_NODE_TIMEOUT_MS 3600000

struct plan plan_empty(void) {
    return (struct plan){.name = "",
                         .node_timeout_ms = USUAL_NODE_TIMEOUT_MS,
                         .nodes = json_object(),
                         .warnings = json_array(),
                         .keywords = json_array()};
}

void plan_free(struct plan *plan) {
    json_decref(plan->settings);
    json_decref(plan->nodes);
    json_decref(plan->warnings);
    json_decref(plan->keywords);
}

/* Adds to what the node is to record. */
static int add_targets(struct request *request, struct plan *plan, const char *instance, const json_t *json,
                       struct error *err) {
    AUTO(order_targets_free) struct order_targets targets;
    if (order_targets_from_json(json, &targets, err) < 0)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "%s", err->message);
    json_auto_t *added = order_targets_to_json(&targets);
    json_t *all = json_object_get(json_object_get(plan->nodes, instance), "targets");
    if (all) {
        json_array_extend(json_object_get(all, "pids"), json_object_get(added, "pids"));
        json_array_extend(json_object_get(all, "pods"), json_object_get(added, "pods"));
        if (MAX(json_array_size(json_object_get(all, "pids")),
                json_array_size(json_object_get(all, "pods"))) > MAX_TARGETS)
            return request_refuse(
                request, STATUS_BAD_REQUEST, err,
                "a node takes at most %d pids and as many pods; choose fewer on %s, or their launcher",
                MAX_TARGETS, instance);
        return targets.all_gpu ? json_object_set_new(all, "all_gpu", json_true()) : 0;
    }
    if (json_object_size(plan->nodes) == MAX_NODES)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "a capture takes at most %d nodes; choose fewer", MAX_NODES);
    json_object_set_new(plan->nodes, instance,
                        json_pack("{ss ss sO}", "instance", instance, "state", "waiting", "targets", added));
    return json_array_append_new(plan->keywords, json_string(instance));
}

static int add_instance(struct request *request, struct plan *plan, json_t *target, struct error *err) {
    const char *instance = json_string_value(json_object_get(target, "instance"));
    if (!instance_id_is_valid(instance))
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "a target's instance must be the id of a node; /api/v1/nodes lists them");
    json_auto_t *processes = json_copy(target);
    json_object_del(processes, "instance");
    LOCK_DISPATCH(request->fleet);
    return node_require(request, instance, err) ? add_targets(request, plan, instance, processes, err) : -1;
}

static int add_pods(struct request *request, struct plan *plan, const struct pod_query *query,
                    const pod_list *pods, struct error *err) {
    size_t running = 0;
    LIST_EACH (pod, pods) {
        if (strcmp(pod->phase, "Running") != 0 || !instance_id_is_valid(pod->instance)) {
            json_array_append_new(plan->warnings, json_sprintf("pod %s/%s is left out, as it is %s",
                                                               pod->namespace, pod->name, pod->phase));
            continue;
        }
        json_auto_t *targets = json_pack("{s[s]}", "pods", pod->uid.text);
        if (add_targets(request, plan, pod->instance, targets, err) < 0)
            return -1;
        json_array_append_new(plan->keywords, json_sprintf("%s/%s", pod->namespace, pod->name));
        running++;
    }
    if (query->selector)
        json_array_append_new(plan->keywords, json_string(query->selector));
    if (running)
        return 0;
    return request_refuse(request, STATUS_NOT_FOUND, err,
                          "no running pod in %s matches '%.300s'; /api/v1/pods lists them", query->namespace,
                          query->name ?: query->selector);
}

static int add_pod_target(struct request *request, struct plan *plan, json_t *target, struct error *err) {
    struct pod_query query = {0};
    if (json_unpack(target, "{ss s?s s?s !}", "namespace", &query.namespace, "pod", &query.name, "selector",
                    &query.selector) < 0 ||
        !query.name == !query.selector)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "a target is {instance, pids}, {instance, all_gpu}, {namespace, pod} or "
                              "{namespace, selector}");
    pod_list pods = {0};
    int status =
        kube_find_pods(request, &query, &pods, err) < 0 ? -1 : add_pods(request, plan, &query, &pods, err);
    free(pods.items);
    return status;
}

int plan_read_targets(struct request *request, struct plan *plan, struct error *err) {
    size_t index, query_count = 0;
    json_t *target;
    json_array_foreach(plan->targets, index, target) {
        query_count += !json_object_get(target, "instance");
    }
    if (!json_array_size(plan->targets) || query_count > MAX_POD_QUERIES)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "targets must be a list that is not empty, and names at most %d pods; choose "
                              "more by a selector",
                              MAX_POD_QUERIES);
    json_array_foreach(plan->targets, index, target) {
        if ((json_object_get(target, "instance") ? add_instance : add_pod_target)(request, plan, target,
                                                                                  err) < 0)
            return -1;
    }
    return 0;
}

static int read_plan(struct request *request, json_t *body, struct plan *plan, struct error *err) {
    json_t *settings = NULL;
    json_error_t cause;
    json_int_t timeout_ms = plan->node_timeout_ms;
    if (json_unpack_ex(body, &cause, 0, "{s?s s?o s?o s?I !}", "name", &plan->name, "targets", &plan->targets,
                       "settings", &settings, "node_timeout_ms", &timeout_ms) < 0)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "a capture is {name, targets, settings, node_timeout_ms}: %s", cause.text);
    if (strlen(plan->name) > MAX_NAME_BYTES)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "the name is over %d bytes; shorten it",
                              MAX_NAME_BYTES);
    if (timeout_ms < SHORTEST_NODE_TIMEOUT_MS || timeout_ms > LONGEST_NODE_TIMEOUT_MS)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "node_timeout_ms must be from %d to %d",
                              SHORTEST_NODE_TIMEOUT_MS, LONGEST_NODE_TIMEOUT_MS);
    plan->node_timeout_ms = timeout_ms;
    struct order_settings checked;
    if (order_settings_from_json(settings, &checked, err) < 0)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "%s", err->message);
    plan->settings = order_settings_to_json(&checked);
    return plan_read_targets(request, plan, err);
}

/* A node that only a pod led to may have no agent. That fails the node, not the capture. */
static int check_nodes(struct request *request, const struct plan *plan, struct error *err) {
    LOCK_DISPATCH(request->fleet);
    const char *instance;
    json_t *entry;
    json_object_foreach(plan->nodes, instance, entry) {
        const struct node *node = node_find(dispatch, instance);
        if (node && node->member)
            return request_refuse(request, STATUS_CONFLICT, err,
                                  "node %s is busy with capture %s; wait for that, or cancel it", instance,
                                  node->member->capture->id);
        if (!node || !node->seen_ns)
            json_object_update_new(entry, json_pack("{ss ss}", "state", "failed", "error",
                                                    "no agent has connected from it; check that the agents' "
                                                    "DaemonSet runs there"));
    }
    return 0;
}

static json_t *usual_name(const struct plan *plan) {
    const json_t *first = json_array_get(plan->targets, 0);
    const char *subject = json_string_value(json_object_get(first, "instance")
                                                ?: json_object_get(first, "pod") ?: json_object_get(first, "selector"));
    size_t others = json_array_size(plan->targets) - 1;
    return others ? json_sprintf("%s and %zu more", subject, others) : json_string(subject);
}

int plan_start(struct request *request, const struct plan *plan, struct error *err) {
    struct token id;
    static_assert(sizeof id.text == CAPTURE_ID_SIZE, "an id is made as a token is");
    if (check_nodes(request, plan, err) < 0 || token_make(&id, err) < 0 ||
        history_add_plan(request, id.text, plan, err) < 0)
        return -1;
    if (live_capture_begin(request->fleet, id.text, false, err) == 0)
        return plan->trigger ? reply_json(request, json_pack("{ss}", "id", id.text), err)
                             : reply_capture(request, id.text, err);
    /* Else it would begin at the next restart, when nobody expects it. */
    capture_list_remove(request->fleet, id.text, &(struct error){0});
    return -1;
}

int answer_start(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err);
    AUTO(plan_free) struct plan plan = plan_empty();
    if (!body || read_plan(request, body, &plan, err) < 0)
        return -1;
    json_auto_t *name = usual_name(&plan);
    plan.name = *plan.name ? plan.name : json_string_value(name);
    return plan_start(request, &plan, err);
}
