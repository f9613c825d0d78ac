#include "fleet/dispatch/alarms.h"
#include "fleet/dispatch/history.h"
#include "fleet/dispatch/live.h"
#include "fleet/dispatch/members.h"
#include "fleet/dispatch/nodes.h"
#include "fleet/dispatch/plan.h"
#include "fleet/hub/capture_list.h"
#include "fleet/link.h"

static json_t *source_names(const char *preset) {
    struct source_choice choice;
    sources_choose(preset, NULL, NULL, &choice, &(struct error){0});
    json_t *names = json_array();
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        if (!preset || choice.wanted[id])
            json_array_append_new(names, json_string(source_name(id)));
    return names;
}

static int answer_sources(struct request *request, struct error *err) {
    json_t *presets = json_object();
    for (const char *const *preset = source_presets; *preset; preset++)
        json_object_set_new(presets, *preset, source_names(*preset));
    return reply_json(request, json_pack("{so so}", "sources", source_names(NULL), "presets", presets), err);
}

static int answer_clock(struct request *request, struct error *err) {
    return reply_json(request, json_pack("{so}", "unix_ns", json_unix_ns(clock_read_ns(CLOCK_REALTIME))),
                      err);
}

const struct service dispatch_service = {
    .routes =
        (const struct route[]){
            {"/nodes", answer_nodes, .needs = ROLE_VIEWER, .is_on_loop = true},
            {"/nodes/{instance}", answer_node, .needs = ROLE_VIEWER, .is_on_loop = true},
            {"/sources", answer_sources, .needs = ROLE_VIEWER, .is_on_loop = true},
            {"/captures", answer_start, "POST", .needs = ROLE_OPERATOR, .is_slow = true},
            {"/captures", answer_captures, .needs = ROLE_VIEWER},
            {"/captures/{capture}", answer_capture, .needs = ROLE_VIEWER},
            {"/captures/{capture}/cancel", answer_cancel, "POST", .needs = ROLE_OPERATOR},
            {"/captures/{capture}", answer_delete, "DELETE", .needs = ROLE_OPERATOR},
            {"/agent/poll", answer_poll, "POST", .needs = ROLE_AGENT, .is_on_loop = true},
            {"/agent/inventory", answer_inventory, "PUT", .needs = ROLE_AGENT, .is_on_loop = true},
            {"/agent/watched", answer_watched, "PUT", .needs = ROLE_AGENT, .is_on_loop = true},
            {"/agent/alarms", answer_alarm, "POST", .needs = ROLE_AGENT, .is_slow = true},
            {"/agent/captures/{capture}/minute-before", answer_minute_before, "POST", .needs = ROLE_AGENT,
             .is_slow = true},
            {"/agent/clock", answer_clock, .needs = ROLE_AGENT, .is_on_loop = true},
            {"/agent/captures/{capture}/progress", answer_progress, "PUT", .needs = ROLE_AGENT,
             .is_on_loop = true},
            {0}},
};

/* Run again from a backup's row, a capture that has since been published would fail, and lose its parts. */
static int resume(struct fleet *fleet, const json_t *row, struct error *err) {
    const char *id = json_string_value(json_object_get(row, "id"));
    int is_past =
        json_is_true(json_object_get(row, "is_collecting")) ? storage_yield_to_record(fleet, id, err) : 0;
    if (is_past)
        return is_past < 0 ? -1 : capture_list_remove(fleet, id, err);
    return live_capture_begin(fleet, id, json_is_true(json_object_get(row, "is_stale")), err);
}

int dispatch_open(struct fleet *fleet, struct error *err) {
    fleet->dispatch = must_calloc(1, sizeof *fleet->dispatch);
    pthread_mutex_init(&fleet->dispatch->lock, NULL);
    metric_add(fleet, &conflicts_metric, NULL, 0);
    metric_add(fleet, &node_failures_metric, NULL, 0);
    for (enum member_state state = MEMBER_DONE; state < MEMBER_STATE_COUNT; state++)
        metric_add(fleet, &captures_metric, member_state_names[state], 0);
    json_auto_t *rows = history_unsettled(fleet, err);
    int status = rows ? 0 : -1;
    for (size_t i = 0; status == 0 && i < json_array_size(rows); i++)
        status = resume(fleet, json_array_get(rows, i), err);
    if (status < 0)
        dispatch_close(fleet);
    return status;
}

void dispatch_close(struct fleet *fleet) {
    struct dispatch *dispatch = fleet->dispatch;
    live_captures_close(fleet);
    LIST_EACH (node, &dispatch->nodes)
        node_free(*node);
    free(dispatch->nodes.items);
    intern_free(&dispatch->instances);
    free(dispatch);
    fleet->dispatch = NULL;
}

void dispatch_measure(struct fleet *fleet) {
    static const struct metric nodes = {"gputap_nodes",
                                        "Nodes whose agent has come since the server started.", "state"},
                               running = {"gputap_captures_running", "Captures that have not ended.", NULL};
    LOCK_DISPATCH(fleet);
    double connected = 0, seen = 0, running_count = 0;
    LIST_EACH (node, &dispatch->nodes) {
        connected += node_is_connected(*node);
        seen += (*node)->seen_ns != 0;
    }
    LIST_EACH (capture, &dispatch->captures)
        running_count += !(*capture)->has_ended;
    metric_set(fleet, &nodes, "connected", connected);
    metric_set(fleet, &nodes, "away", seen - connected);
    metric_set(fleet, &running, NULL, running_count);
}
