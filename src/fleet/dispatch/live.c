#include "fleet/dispatch/live.h"

#include "fleet/dispatch/dispatch.h"
#include "fleet/dispatch/history.h"
#include "fleet/dispatch/members.h"
#include "fleet/dispatch/nodes.h"
#include "fleet/hub/capture_list.h"
#include "fleet/link.h"
#include "fleet/storage/storage.h"

#include <string.h>
#include <sys/param.h>

#define TICK_NS (250 * MILLISECOND_NS)
#define RETRY_NS SECOND_NS
/* An agent tries this seldom to reach a server that was down. */
#define RECONNECT_NS (5 * SECOND_NS)

const struct metric captures_metric = {"gputap_captures_total", "Captures that have ended.", "state"};

/* With the lock, which it lets go of meanwhile. */
static void rest(struct live_capture *capture, int64_t ns) {
    struct timespec until = clock_to_timespec(clock_now_ns() + ns);
    pthread_cond_clockwait(&capture->changed, &capture->fleet->dispatch->lock, CLOCK_MONOTONIC, &until);
}

/* For a full disk, or a store that is down. False if the server is ending. */
static bool await_retry(struct live_capture *capture) {
    LOCK_DISPATCH(capture->fleet);
    if (!dispatch->is_closing)
        rest(capture, RETRY_NS);
    return !dispatch->is_closing;
}

static struct checkpoint take_checkpoint(struct live_capture *capture, const char *state) {
    LOCK_DISPATCH(capture->fleet);
    return (struct checkpoint){state, capture->start_unix_ns, capture->in_state[MEMBER_FAILED],
                               members_json(capture)};
}

/* Whether the capture goes on. The catalogue decides between this and a cancel. */
static bool store(struct live_capture *capture, const char *state, int64_t start_unix_ns) {
    for (bool has_waited = false;; has_waited = true) {
        struct checkpoint checkpoint = take_checkpoint(capture, state);
        checkpoint.start_unix_ns = start_unix_ns;
        struct error cause = {0};
        int64_t changed = history_store(capture->fleet, capture->id, checkpoint, &cause);
        if (changed < 0 || has_waited)
            dispatch_note_delay(capture->fleet, capture->id, &cause);
        if (changed > 0)
            return true;
        if (changed == 0) {
            LOCK_DISPATCH(capture->fleet);
            live_capture_cancel(capture);
            return false;
        }
        if (!await_retry(capture))
            return false;
    }
}

enum wait_end { WAIT_OVER, WAIT_HAS_FAILURES, WAIT_STOPPED };

static enum wait_end await_members_or_failure(struct live_capture *capture, enum member_state goal,
                                              size_t *known_failures) {
    LOCK_DISPATCH(capture->fleet);
    while (members_before(capture, goal) && !dispatch->is_closing) {
        if (capture->in_state[MEMBER_FAILED] != *known_failures) {
            *known_failures = capture->in_state[MEMBER_FAILED];
            return WAIT_HAS_FAILURES;
        }
        rest(capture, TICK_NS);
        int64_t now_ns = clock_now_ns();
        LIST_EACH (member, &capture->members)
            member_check_deadlines(member, now_ns);
    }
    return capture->is_cancelled || dispatch->is_closing ? WAIT_STOPPED : WAIT_OVER;
}

/* Until each has come to `goal` or ended. Failures are stored a tick's worth at a time. */
static bool await_members(struct live_capture *capture, const char *state, enum member_state goal) {
    size_t known_failures = 0;
    enum wait_end end;
    while ((end = await_members_or_failure(capture, goal, &known_failures)) == WAIT_HAS_FAILURES)
        if (!store(capture, state, capture->start_unix_ns))
            return false;
    return end == WAIT_OVER;
}

/* Nodes record from the attach on, so the start may lie in the past. By steps it is the latest beginning of a
 * rank's first whole step, which makes it the beginning of a step that every rank has. */
static int64_t choose_start(struct live_capture *capture) {
    LOCK_DISPATCH(capture->fleet);
    int64_t now_unix_ns = clock_read_ns(CLOCK_REALTIME), latest_unix_ns = 0;
    LIST_EACH (member, &capture->members)
        if (capture->settings.steps && member->state != MEMBER_FAILED)
            latest_unix_ns = MAX(latest_unix_ns, member->first_step_unix_ns);
    return latest_unix_ns ? MIN(latest_unix_ns, now_unix_ns) : now_unix_ns;
}

static bool start_together(struct live_capture *capture) {
    if (!await_members(capture, "starting", MEMBER_ARMED))
        return false;
    int64_t start_unix_ns = choose_start(capture);
    if (!store(capture, "recording", start_unix_ns))
        return false;
    LOCK_DISPATCH(capture->fleet);
    capture->start_unix_ns = start_unix_ns;
    LIST_EACH (member, &capture->members) {
        member->moved_ns = clock_now_ns();
        if (member->state < MEMBER_DONE)
            node_notify(capture->fleet, member->node);
    }
    return true;
}

static bool collect_parts(struct live_capture *capture) {
    return (capture->start_unix_ns || start_together(capture)) &&
           await_members(capture, "recording", MEMBER_ANALYSING) &&
           store(capture, "uploading", capture->start_unix_ns) &&
           await_members(capture, "uploading", MEMBER_DONE) &&
           store(capture, "merging", capture->start_unix_ns);
}

/* From here on no member changes, so reading them needs no lock. */

/* A text for each cause, with all the nodes that it befell. */
static void name_missing_nodes(const struct live_capture *capture, json_t *warnings) {
    json_auto_t *by_cause = json_object();
    LIST_EACH (member, &capture->members) {
        if (member->state != MEMBER_FAILED)
            continue;
        if (!json_object_get(by_cause, member->error))
            json_object_set_new(by_cause, member->error, json_array());
        json_array_append_new(json_object_get(by_cause, member->error), json_string(member->node->instance));
    }
    const char *cause;
    json_t *instances;
    json_object_foreach(by_cause, cause, instances) {
        AUTO_FREE char *names = json_texts_joined(instances, ", ");
        json_array_append_new(warnings,
                              json_array_size(instances) == 1
                                  ? json_sprintf("node %s is missing: %s", names, cause)
                                  : json_sprintf("nodes %s are missing, each because %s", names, cause));
    }
}

static json_t *describe(const struct live_capture *capture) {
    json_t *instances = json_array(), *warnings = json_array();
    LIST_EACH (member, &capture->members)
        if (member->state == MEMBER_DONE)
            json_array_append_new(instances, json_string(member->node->instance));
    name_missing_nodes(capture, warnings);
    json_array_extend(warnings, json_object_get(capture->row, "warnings"));
    return json_pack("{sO sO so so}", "name", json_object_get(capture->row, "name"), "created_by",
                     json_object_get(capture->row, "created_by"), "instances", instances, "warnings",
                     warnings);
}

/* Fails if it is to be tried again. */
static int conclude(struct live_capture *capture) {
    struct fleet *fleet = capture->fleet;
    json_auto_t *description = describe(capture);
    AUTO(manifest_free) struct manifest manifest = {0};
    struct outcome outcome = {.warnings = json_object_get(description, "warnings")};
    struct error cause, err;
    const char *state = "failed";
    if (capture->is_cancelled) {
        state = "cancelled";
    } else if (!capture->in_state[MEMBER_DONE]) {
        error_set(&cause, "nothing was recorded: on %s, %s", capture->members.items->node->instance,
                  capture->members.items->error);
        outcome.error = cause.message;
    } else if ((outcome.bytes = storage_publish(fleet, capture->id, description, &manifest, &cause)) >= 0) {
        state = "done";
        outcome.manifest = &manifest;
    } else if (cause.number == EAGAIN) {
        dispatch_note_delay(fleet, capture->id, &cause);
        return -1;
    } else {
        outcome.error = cause.message;
        outcome.keeps_parts = true;
    }
    dispatch_note_delay(fleet, capture->id, &(struct error){0});
    if (history_settle(fleet, capture->id, take_checkpoint(capture, state), &outcome, &err) < 0) {
        dispatch_note_delay(fleet, capture->id, &err);
        return -1;
    }
    metric_add(fleet, &captures_metric, state, 1);
    return 0;
}

static bool was_cancelled(struct live_capture *capture) {
    LOCK_DISPATCH(capture->fleet);
    return capture->is_cancelled;
}

/* The lock makes a new thread wait until the members are loaded. */
static bool was_merging(struct live_capture *capture) {
    LOCK_DISPATCH(capture->fleet);
    return strcmp(json_string_value(json_object_get(capture->row, "state")), "merging") == 0;
}

static void *run(void *context) {
    struct live_capture *capture = context;
    if (was_merging(capture) || collect_parts(capture) || was_cancelled(capture))
        while (conclude(capture) < 0 && await_retry(capture)) {
        }
    LOCK_DISPATCH(capture->fleet);
    capture->has_ended = true;
    return NULL;
}

struct live_capture *live_capture_find(const struct dispatch *dispatch, const char *id) {
    LIST_EACH (capture, &dispatch->captures)
        if (strcmp((*capture)->id, id) == 0 && !(*capture)->has_ended)
            return *capture;
    return NULL;
}

void dispatch_note_delay(struct fleet *fleet, const char *id, const struct error *cause) {
    LOCK_DISPATCH(fleet);
    struct live_capture *capture = live_capture_find(dispatch, id);
    if (capture)
        capture->delay = *cause;
}

void live_capture_cancel(struct live_capture *capture) {
    capture->is_cancelled = true;
    LIST_EACH (member, &capture->members)
        if (member->state < MEMBER_DONE)
            member_enter(member, MEMBER_CANCELLED);
    pthread_cond_signal(&capture->changed);
}

static void free_capture(struct live_capture *capture) {
    LIST_EACH (member, &capture->members)
        free(member->error);
    free(capture->members.items);
    json_decref(capture->row);
    pthread_cond_destroy(&capture->changed);
    free(capture);
}

static void forget_ended(struct dispatch *dispatch) {
    size_t kept = 0;
    LIST_EACH (capture, &dispatch->captures) {
        if (!(*capture)->has_ended) {
            dispatch->captures.items[kept++] = *capture;
            continue;
        }
        pthread_join((*capture)->thread, NULL);
        free_capture(*capture);
    }
    dispatch->captures.count = kept;
}

static void load_member(struct live_capture *capture, struct member *member, const json_t *stored,
                        bool has_part) {
    const char *error = json_string_value(json_object_get(stored, "error"));
    const json_t *uncertainty = json_object_get(stored, "clock_uncertainty_ns");
    *member = (struct member){
        .capture = capture,
        .node = node_find_or_add(capture->fleet->dispatch,
                                 json_string_value(json_object_get(stored, "instance"))),
        .targets = json_object_get(stored, "targets"),
        .done = json_integer_value(json_object_get(stored, "done")),
        .all = json_integer_value(json_object_get(stored, "all")),
        .error = error ? must_strdup(error) : NULL,
        .clock_uncertainty_ns =
            json_is_integer(uncertainty) ? json_integer_value(uncertainty) : UNKNOWN_NUMBER,
    };
    member->heard_ns = clock_now_ns() + (member->node->seen_ns ? 0 : RECONNECT_NS);
    enum member_state state = member_state_named(json_string_value(json_object_get(stored, "state")));
    /* Before the start, each must say again with which step it is armed. */
    if (state < MEMBER_DONE)
        state = has_part ? MEMBER_DONE : capture->start_unix_ns ? state : MEMBER_WAITING;
    member_enter(member, state);
}

static void claim_node(struct member *member) {
    struct node *node = member->node;
    /* Then an earlier capture had let it go, and the server was killed before that was stored. */
    if (node->member)
        member_fail(node->member, must_strdup("it had dropped out when the server was restarted"));
    node->member = member;
    node_notify(member->capture->fleet, node);
}

static int launch(struct live_capture *capture, const bool *has_parts, bool is_stale, struct error *err) {
    LOCK_DISPATCH(capture->fleet);
    forget_ended(dispatch);
    /* It waits for the lock. */
    if ((errno = pthread_create(&capture->thread, NULL, run, capture)))
        return error_from_errno(err, "cannot start a thread for the capture");
    *LIST_APPEND(&dispatch->captures) = capture;
    const json_t *nodes = json_object_get(capture->row, "nodes");
    capture->in_state[MEMBER_WAITING] = capture->members.count = json_array_size(nodes);
    for (size_t i = 0; i < capture->members.count; i++)
        load_member(capture, &capture->members.items[i], json_array_get(nodes, i), has_parts[i]);
    if (strcmp(json_string_value(json_object_get(capture->row, "state")), "cancelled") == 0)
        live_capture_cancel(capture);
    LIST_EACH (member, &capture->members)
        if (member->state < MEMBER_DONE && is_stale)
            member_fail(member,
                        must_strdup("the server was down for too long before the start; record again"));
        else if (member->state < MEMBER_DONE)
            claim_node(member);
    return 0;
}

int live_capture_begin(struct fleet *fleet, const char *id, bool is_stale, struct error *err) {
    json_t *row = history_load(fleet, id, err);
    if (!row)
        return -1;
    const json_t *nodes = json_object_get(row, "nodes");
    struct live_capture *capture = must_calloc(1, sizeof *capture);
    *capture = (struct live_capture){
        .fleet = fleet,
        .row = row,
        .node_timeout_ns = json_integer_value(json_object_get(row, "node_timeout_ms")) * MILLISECOND_NS,
        .start_unix_ns = json_unix_ns_value(json_object_get(row, "start_unix_ns")),
        .members.items = must_calloc(json_array_size(nodes), sizeof(struct member)),
        .changed = PTHREAD_COND_INITIALIZER,
    };
    snprintf(capture->id, sizeof capture->id, "%s", id);
    AUTO_FREE bool *has_parts = must_calloc(json_array_size(nodes), sizeof(bool));
    for (size_t i = 0; i < json_array_size(nodes); i++)
        has_parts[i] = storage_has_part(
            fleet, id, json_string_value(json_object_get(json_array_get(nodes, i), "instance")));
    if (order_settings_from_json(json_object_get(row, "settings"), &capture->settings, err) == 0 &&
        launch(capture, has_parts, is_stale, err) == 0)
        return 0;
    free_capture(capture);
    return -1;
}

void live_captures_close(struct fleet *fleet) {
    struct dispatch *dispatch = dispatch_lock(fleet);
    dispatch->is_closing = true;
    LIST_EACH (capture, &dispatch->captures)
        pthread_cond_signal(&(*capture)->changed);
    dispatch_unlock(&dispatch);
    LIST_EACH (capture, &dispatch->captures)
        pthread_join((*capture)->thread, NULL);
    LIST_EACH (capture, &dispatch->captures)
        free_capture(*capture);
    free(dispatch->captures.items);
}
