#include "fleet/dispatch/alarms.h"

#include "fleet/dispatch/nodes.h"
#include "fleet/dispatch/plan.h"

#include <string.h>

#define MAX_WATCHED_BYTES (64 << 10)
/* A node that has crashed may be why the others wait, so the capture names it as missing. */
#define COUNTED_AWAY_NS (600 * SECOND_NS)

struct watched_job {
    const char *key;
    json_t *pids, *resting;
    int has_other_nodes, is_busy;
};

static int read_job(json_t *json, struct watched_job *job) {
    return json_unpack(json, "{ss so sb sb so}", "key", &job->key, "pids", &job->pids, "has_other_nodes",
                       &job->has_other_nodes, "is_busy", &job->is_busy, "resting", &job->resting);
}

static bool is_job(json_t *json) {
    struct watched_job job;
    if (read_job(json, &job) < 0)
        return false;
    json_auto_t *named = json_pack("{sO}", "pids", job.pids);
    AUTO(order_targets_free) struct order_targets targets;
    return order_targets_from_json(named, &targets, &(struct error){0}) == 0;
}

int answer_watched(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err);
    if (!body)
        return -1;
    json_t *jobs = json_object_get(body, "jobs");
    bool fits = json_is_array(jobs) && json_dumpb(jobs, NULL, 0, JSON_COMPACT) <= MAX_WATCHED_BYTES;
    for (size_t i = 0; fits && i < json_array_size(jobs); i++)
        fits = is_job(json_array_get(jobs, i));
    if (!fits)
        return request_refuse(
            request, STATUS_BAD_REQUEST, err,
            "jobs is a list of {key, pids, has_other_nodes, is_busy, resting} in at most %d bytes",
            MAX_WATCHED_BYTES);
    LOCK_DISPATCH(request->fleet);
    struct node *node = node_find_or_add(dispatch, request->caller.name);
    json_decref(node->watched);
    node->watched = json_incref(jobs);
    return reply_json(request, json_object(), err);
}

static bool find_job(const struct node *node, const char *key, struct watched_job *job) {
    for (size_t i = 0; node && i < json_array_size(node->watched); i++)
        if (read_job(json_array_get(node->watched, i), job) == 0 && strcmp(job->key, key) == 0)
            return true;
    return false;
}

static int check_share(struct request *request, const struct node *node, const struct watched_job *job,
                       const char *trigger, struct error *err) {
    if (!node_is_connected(node))
        return 0;
    if (job->is_busy && trigger_named(trigger) == TRIGGER_STALL)
        return request_refuse(request, STATUS_CONFLICT, err,
                              "the job may only be waiting for %s, where it evaluates, compiles or saves",
                              node->instance);
    if (json_is_true(json_object_get(job->resting, trigger)))
        return request_refuse(request, STATUS_CONFLICT, err, "the cool-down on %s is not over",
                              node->instance);
    return 0;
}

static int add_nodes_of_job(struct request *request, struct plan *plan, const char *key, struct error *err) {
    LOCK_DISPATCH(request->fleet);
    const struct node *own = node_find(dispatch, request->caller.name);
    struct watched_job job, share;
    if (!find_job(own, key, &job))
        return request_refuse(request, STATUS_CONFLICT, err,
                              "%s has not listed this job in /api/v1/agent/watched", request->caller.name);
    LIST_EACH (each, &dispatch->nodes) {
        const struct node *node = *each;
        if (!find_job(node, key, &share) ||
            (node != own && (!job.has_other_nodes || !share.has_other_nodes ||
                             clock_now_ns() - node->seen_ns > COUNTED_AWAY_NS)))
            continue;
        if (check_share(request, node, &share, plan->trigger, err) < 0)
            return -1;
        json_array_append_new(plan->targets, json_pack("{ss so}", "instance", node->instance, "pids",
                                                       json_deep_copy(share.pids)));
    }
    return 0;
}

/* The reason becomes a warning of the profile, after `note`. */
static int start(struct request *request, struct plan *plan, const char *note, struct error *err) {
    json_array_append_new(plan->warnings, json_sprintf("%s%s", note, plan->reason));
    json_array_append_new(plan->keywords, json_string(plan->reason));
    return plan_read_targets(request, plan, err) < 0 ? -1 : plan_start(request, plan, err);
}

int answer_alarm(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err), *targets = json_array();
    if (!body)
        return -1;
    AUTO(plan_free) struct plan plan = plan_empty();
    const char *key;
    json_t *settings;
    struct order_settings checked;
    if (json_unpack(body, "{ss ss ss so !}", "job", &key, "trigger", &plan.trigger, "reason", &plan.reason,
                    "settings", &settings) < 0 ||
        trigger_named(plan.trigger) == TRIGGER_COUNT || strlen(plan.reason) > MAX_REASON_BYTES)
        return request_refuse(
            request, STATUS_BAD_REQUEST, err,
            "an alarm is {job, trigger, reason, settings}; the trigger is stall, slowdown or "
            "growth, and the reason takes at most %d bytes",
            MAX_REASON_BYTES);
    if (order_settings_from_json(settings, &checked, err) < 0)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "%s", err->message);
    if (checked.steps || checked.duration_ns > LONGEST_TRIGGERED_NS)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "an alarm's capture is by time, and a minute at most");
    AUTO_FREE char *name = must_format("%s on %s", plan.trigger, request->caller.name);
    plan.name = name;
    plan.settings = order_settings_to_json(&checked);
    plan.targets = targets;
    return add_nodes_of_job(request, &plan, key, err) < 0 ? -1 : start(request, &plan, TRIGGER_NOTE, err);
}

int answer_minute_before(struct request *request, struct error *err) {
    const char *id = request_text(request, "capture");
    json_auto_t *row = history_load(request->fleet, id, err), *targets = json_array();
    if (!row && err->number != ENOENT)
        return -1;
    const char *state = json_text_at(row, "state");
    if (!*json_text_at(row, "trigger") || *json_text_at(row, "minute_before") ||
        *json_text_at(row, "precedes") ||
        strcmp(json_text_at(row, "created_by"), request->caller.name) != 0 ||
        strcmp(state, "cancelled") == 0 || strcmp(state, "failed") == 0)
        return request_refuse(request, STATUS_NOT_FOUND, err,
                              "no capture '%.40s' of %s lacks its minute before; drop it", id,
                              request->caller.name);
    if (strcmp(state, "done") != 0)
        return request_refuse(request, STATUS_CONFLICT, err, "the capture is not done; ask again");
    size_t index;
    json_t *node;
    json_array_foreach(json_object_get(row, "nodes"), index, node) {
        if (strcmp(json_text_at(node, "state"), "done") == 0)
            json_array_append_new(targets,
                                  json_pack("{ss sO}", "instance", json_text_at(node, "instance"), "pids",
                                            json_object_get(json_object_get(node, "targets"), "pids")));
    }
    AUTO_FREE char *name = must_format("the minute before the %s", json_text_at(row, "name"));
    AUTO(plan_free) struct plan plan = plan_empty();
    plan.name = name;
    plan.trigger = json_text_at(row, "trigger");
    plan.reason = json_text_at(row, "reason");
    plan.precedes = id;
    plan.targets = targets;
    plan.settings = json_pack("{s[sss] sI}", "sources", "python", "steps", "metrics", "duration_ms",
                              RECENT_NS / MILLISECOND_NS);
    return start(request, &plan, RECENT_NOTE, err);
}
