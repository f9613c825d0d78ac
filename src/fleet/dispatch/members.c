#include "fleet/dispatch/members.h"

#include "base/text.h"
#include "base/units.h"
#include "fleet/dispatch/nodes.h"
#include "fleet/link.h"

#include <string.h>
#include <sys/param.h>

/* The analysis tells no progress, and an upload waits while the store is down or full. */
#define AFTER_RECORDING_STALL_NS (3600 * SECOND_NS)
/* The other nodes' jobs are traced meanwhile, and their agents wait only twice as long. */
#define LONGEST_ATTACH_NS (60 * SECOND_NS)
/* The one that it attaches in, one that may lack its beginning, and a whole one. */
#define STEPS_TO_ARM 3
#define MAX_ERROR_COLUMNS 1000

const char *const member_state_names[] = {"waiting",   "attaching", "armed",  "recording", "analysing",
                                          "uploading", "done",      "failed", "cancelled"};

const struct metric node_failures_metric = {"gputap_capture_node_failures_total",
                                            "Times that a node dropped out of a capture.", NULL};

enum member_state member_state_named(const char *name) {
    enum member_state state = 0;
    while (state < MEMBER_STATE_COUNT && (!name || strcmp(member_state_names[state], name) != 0))
        state++;
    return state;
}

size_t members_before(const struct live_capture *capture, enum member_state state) {
    size_t count = 0;
    while (state-- > 0)
        count += capture->in_state[state];
    return count;
}

void member_enter(struct member *member, enum member_state state) {
    struct live_capture *capture = member->capture;
    enum member_state before = member->state;
    capture->in_state[before]--;
    capture->in_state[state]++;
    member->state = state;
    member->moved_ns = clock_now_ns();
    /* Its thread looks at every member, so only the last to leave a state wakes it. */
    if (!members_before(capture, before + 1))
        pthread_cond_signal(&capture->changed);
    if (state == MEMBER_DONE) {
        member->done = member->all;
        memcpy(member->node->last_part, capture->id, CAPTURE_ID_SIZE);
    }
    if (state >= MEMBER_DONE && member->node->member == member) {
        member->node->member = NULL;
        /* One that is done learns it from the acknowledgement of its part, which a poll's reply would cut
         * off. */
        if (state == MEMBER_DONE)
            member->node->revision++;
        else
            node_notify(capture->fleet, member->node);
    }
}

void member_fail(struct member *member, char *error) {
    member->error = error;
    member_enter(member, MEMBER_FAILED);
    metric_add(member->capture->fleet, &node_failures_metric, NULL, 1);
}

/* How long it may tell of no progress. */
static int64_t stall_limit_ns(const struct member *member) {
    const struct live_capture *capture = member->capture;
    const struct order_settings *settings = &capture->settings;
    int64_t slack_ns = 2 * capture->node_timeout_ns;
    if (member->state > MEMBER_RECORDING)
        return AFTER_RECORDING_STALL_NS;
    if (member->state < MEMBER_ARMED)
        return MIN(slack_ns, LONGEST_ATTACH_NS) + settings->step_timeout_ns * (settings->skip + STEPS_TO_ARM);
    /* Steps that are found from the kernels are not counted as they come. */
    return capture->start_unix_ns
               ? slack_ns + settings->duration_ns + settings->step_timeout_ns * settings->steps
               : INT64_MAX;
}

void member_check_deadlines(struct member *member, int64_t now_ns) {
    const char *state = member_state_names[member->state];
    int64_t timeout_ns = member->capture->node_timeout_ns;
    if (member->state >= MEMBER_DONE)
        return;
    if (now_ns - member->heard_ns > timeout_ns)
        member_fail(member,
                    must_format("its agent did not answer for %s %s%s; check the node, its network and "
                                "`gputap agent` there",
                                units_duration(timeout_ns).text,
                                member->state ? "while it was " : "and never took the order",
                                member->state ? state : ""));
    else if (now_ns - member->moved_ns > stall_limit_ns(member))
        member_fail(member, must_format("it was still %s after %s without progress; see the log of its agent",
                                        state, units_duration(stall_limit_ns(member)).text));
}

json_t *member_order(const struct member *member) {
    const struct live_capture *capture = member->capture;
    json_t *start =
        capture->start_unix_ns ? json_pack("{so}", "unix_ns", json_unix_ns(capture->start_unix_ns)) : NULL;
    const char *precedes = json_string_value(json_object_get(capture->row, "precedes"));
    const char *trigger = precedes ? NULL : json_string_value(json_object_get(capture->row, "trigger"));
    return json_pack("{s{ss sO sO ss* ss*} so?}", "order", "capture", capture->id, "targets", member->targets,
                     "settings", json_object_get(capture->row, "settings"), "trigger", trigger, "precedes",
                     precedes, "start", start);
}

json_t *members_json(const struct live_capture *capture) {
    json_t *list = json_array();
    LIST_EACH (member, &capture->members)
        json_array_append_new(
            list, json_pack("{ss ss sI sI ss? so sO}", "instance", member->node->instance, "state",
                            member_state_names[member->state], "done", member->done, "all", member->all,
                            "error", member->error, "clock_uncertainty_ns",
                            json_number_or_null(member->clock_uncertainty_ns), "targets", member->targets));
    return list;
}

/* NULL unless the capture still needs that node. */
static struct member *member_find(const struct dispatch *dispatch, const char *capture,
                                  const char *instance) {
    const struct node *node = node_find(dispatch, instance);
    return node && node->member && strcmp(node->member->capture->id, capture) == 0 ? node->member : NULL;
}

bool dispatch_awaits_part(struct fleet *fleet, const char *capture, const char *instance) {
    LOCK_DISPATCH(fleet);
    return member_find(dispatch, capture, instance);
}

bool dispatch_take_part(struct fleet *fleet, const char *capture, const char *instance) {
    LOCK_DISPATCH(fleet);
    struct member *member = member_find(dispatch, capture, instance);
    if (member) {
        member->capture->delay = (struct error){0};
        member_enter(member, MEMBER_DONE);
    }
    const struct node *node = node_find(dispatch, instance);
    return node && strcmp(node->last_part, capture) == 0;
}

static bool is_absent_or_count(const json_t *value) {
    return !value || json_is_null(value) || (json_is_integer(value) && json_integer_value(value) >= 0);
}

int answer_progress(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err);
    if (!body)
        return -1;
    enum member_state state = member_state_named(json_string_value(json_object_get(body, "state")));
    const json_t *done = json_object_get(body, "done"), *all = json_object_get(body, "all"),
                 *uncertainty = json_object_get(body, "clock_uncertainty_ns");
    if (state == MEMBER_WAITING || (state >= MEMBER_DONE && state != MEMBER_FAILED) ||
        !is_absent_or_count(done) || !is_absent_or_count(all) || !is_absent_or_count(uncertainty))
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "state is attaching, armed, recording, analysing, uploading or failed; done, "
                              "all and clock_uncertainty_ns are whole numbers from 0");
    LOCK_DISPATCH(request->fleet);
    const char *id = request_text(request, "capture");
    struct member *member = member_find(dispatch, id, request->caller.name);
    if (!member)
        return request_refuse(request, STATUS_CONFLICT, err, "no capture '%.40s' needs %s now; drop it", id,
                              request->caller.name);
    member->heard_ns = clock_now_ns();
    if (json_integer_value(done) != member->done)
        member->moved_ns = member->heard_ns;
    member->done = json_integer_value(done);
    member->all = json_integer_value(all);
    if (json_is_integer(uncertainty))
        member->clock_uncertainty_ns = json_integer_value(uncertainty);
    member->first_step_unix_ns =
        json_unix_ns_value(json_object_get(body, "first_step_unix_ns")) ?: member->first_step_unix_ns;
    if (state == MEMBER_FAILED)
        member_fail(member, text_fit(json_string_value(json_object_get(body, "error"))
                                         ?: "its agent gave up and did not say why; see its log",
                                     MAX_ERROR_COLUMNS, TEXT_CUT_END));
    else if (state != member->state)
        member_enter(member, state);
    return reply_json(request, json_object(), err);
}
