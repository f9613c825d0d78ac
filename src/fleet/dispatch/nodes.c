#include "fleet/dispatch/nodes.h"

#include "base/nearest.h"
#include "base/text.h"
#include "fleet/dispatch/members.h"

#include <sys/param.h>

/* Below the minute after which proxies commonly give up. */
#define POLL_PATIENCE_NS (50 * SECOND_NS)
#define BETWEEN_POLLS_NS (3 * SECOND_NS)
#define LISTED_AWAY_NS (86400 * SECOND_NS)
#define CONFLICT_SHOWN_NS (15 * SECOND_NS)
#define PROCESSES_WANTED_NS (30 * SECOND_NS)
#define PROCESSES_FRESH_NS (3 * SECOND_NS)
#define MAX_LABEL_BYTES 255
/* They are in the list of all nodes. */
#define MAX_CARDS_BYTES (16 << 10)

const struct metric conflicts_metric = {"gputap_agent_conflicts_total",
                                        "Polls refused because another agent held the instance.", NULL};

struct node *node_find(const struct dispatch *dispatch, const char *instance) {
    uint32_t id = intern_find(&dispatch->instances, instance, strlen(instance));
    return id ? dispatch->nodes.items[id - 1] : NULL;
}

struct node *node_find_or_add(struct dispatch *dispatch, const char *instance) {
    bool is_new;
    uint32_t id = intern_add(&dispatch->instances, instance, strlen(instance), &is_new);
    if (is_new) {
        struct node *node = *LIST_APPEND(&dispatch->nodes) = must_calloc(1, sizeof *node);
        node->instance = must_strdup(instance);
        /* One that no earlier server has given, and that a double holds. */
        node->revision = clock_read_ns(CLOCK_REALTIME) / MICROSECOND_NS;
    }
    return dispatch->nodes.items[id - 1];
}

struct node *node_require(struct request *request, const char *instance, struct error *err) {
    const struct dispatch *dispatch = request->fleet->dispatch;
    struct node *found = node_find(dispatch, instance);
    if (found && found->seen_ns)
        return found;
    struct nearest nearest = {.wanted = instance};
    LIST_EACH (node, &dispatch->nodes)
        if ((*node)->seen_ns)
            nearest_offer(&nearest, (*node)->instance);
    request_refuse(request, STATUS_NOT_FOUND, err, "no agent has connected as '%.253s'%s", instance,
                   nearest_describe(&nearest, "; start `gputap agent` there").text);
    return NULL;
}

bool node_is_connected(const struct node *node) {
    return node->polls.count || clock_now_ns() < node->next_poll_due_ns;
}

static void wake_poll(struct fleet *fleet, void *context) {
    LOCK_DISPATCH(fleet);
    struct node *node = context;
    if (node->polls.count)
        node->next_poll_due_ns = clock_now_ns() + BETWEEN_POLLS_NS;
    /* The others need not wait for a node that was gone before the capture began. */
    if (node->member && node->member->state == MEMBER_WAITING && node->seen_ns && !node_is_connected(node))
        node->member->heard_ns = MIN(node->member->heard_ns, node->seen_ns);
    waiters_wake(&node->polls);
}

void node_notify(struct fleet *fleet, struct node *node) {
    node->revision++;
    fleet_post(fleet, wake_poll, node);
}

void node_free(struct node *node) {
    free(node->instance);
    free(node->host);
    free(node->version);
    free(node->run);
    free(node->conflict);
    json_decref(node->cards);
    json_decref(node->processes);
    json_decref(node->watched);
    free(node);
}

static json_t *time_json(int64_t monotonic_ns) {
    time_t seconds = (clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - monotonic_ns)) / SECOND_NS;
    char text[32];
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    return json_string(text);
}

static json_t *node_json(const struct node *node) {
    return json_pack("{ss ss ss sb so so so ss? ss?}", "instance", node->instance, "host", node->host,
                     "version", node->version, "is_connected", node_is_connected(node), "last_seen",
                     time_json(node->seen_ns), "cards", json_incref(node->cards) ?: json_array(),
                     "watched_jobs",
                     node->watched ? json_integer((json_int_t)json_array_size(node->watched)) : json_null(),
                     "capture", node->member ? node->member->capture->id : NULL, "conflict",
                     clock_now_ns() - node->conflict_ns < CONFLICT_SHOWN_NS ? node->conflict : NULL);
}

static int compare_instances(const void *left, const void *right) {
    return strverscmp((*(struct node *const *)left)->instance, (*(struct node *const *)right)->instance);
}

int answer_nodes(struct request *request, struct error *err) {
    LOCK_DISPATCH(request->fleet);
    AUTO_FREE struct node **listed = must_calloc(dispatch->nodes.count + 1, sizeof(struct node *));
    size_t count = 0;
    LIST_EACH (node, &dispatch->nodes)
        if ((*node)->seen_ns && clock_now_ns() - (*node)->seen_ns < LISTED_AWAY_NS)
            listed[count++] = *node;
    qsort(listed, count, sizeof(struct node *), compare_instances);
    json_t *nodes = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(nodes, node_json(listed[i]));
    return reply_json(request, json_pack("{so}", "nodes", nodes), err);
}

int answer_node(struct request *request, struct error *err) {
    LOCK_DISPATCH(request->fleet);
    struct node *node = node_require(request, request_text(request, "instance"), err);
    if (!node)
        return -1;
    if (!node->processes_wanted_until_ns)
        node_notify(request->fleet, node);
    node->processes_wanted_until_ns = clock_now_ns() + PROCESSES_WANTED_NS;
    bool is_fresh = node->processes && clock_now_ns() - node->processes_seen_ns < PROCESSES_FRESH_NS;
    if (!is_fresh && node_is_connected(node) && request_park(request, &node->viewers, PROCESSES_FRESH_NS))
        return 0;
    json_t *json = node_json(node);
    json_object_update_new(json, json_pack("{sO? so?}", "processes", node->processes, "processes_seen",
                                           node->processes ? time_json(node->processes_seen_ns) : NULL));
    return reply_json(request, json, err);
}

static void replace_text(char **text, char *by) {
    free(*text);
    *text = by;
}

static void replace_json(json_t **json, json_t *by) {
    json_decref(*json);
    *json = json_incref(by);
}

/* The holder's connection may be to a host that has crashed. So its poll is answered: a live agent polls
 * again at once, and otherwise the newcomer finds the instance free at a later try. */
static int refuse_rival(struct request *request, struct node *node, const char *host, struct error *err) {
    replace_text(&node->conflict, must_format("another agent, on %s at %s, claims this instance too; give "
                                              "each agent its own token and --instance-id",
                                              host, request->caller.address));
    node->conflict_ns = clock_now_ns();
    metric_add(request->fleet, &conflicts_metric, NULL, 1);
    node_notify(request->fleet, node);
    return request_refuse(request, STATUS_CONFLICT, err,
                          "another agent, on %s, is connected as %s; stop that one, or give each agent its "
                          "own token and --instance-id",
                          node->host, node->instance);
}

int answer_poll(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err);
    if (!body)
        return -1;
    json_int_t revision = 0;
    const char *host = "", *version = "", *run = "", *instance = request->caller.name;
    if (json_unpack(body, "{s?I s?s s?s s?s s?s}", "revision", &revision, "host", &host, "version", &version,
                    "run", &run, "instance", &instance) < 0 ||
        MAX(strlen(host), MAX(strlen(version), strlen(run))) > MAX_LABEL_BYTES)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "a poll holds a whole number as revision, and host, version and run as texts "
                              "of at most %d bytes",
                              MAX_LABEL_BYTES);
    if (strcmp(instance, request->caller.name) != 0)
        return request_refuse(request, STATUS_FORBIDDEN, err,
                              "this token is for the instance %s, not %.253s; give that as --instance-id, or "
                              "make a token under the other name",
                              request->caller.name, instance);
    LOCK_DISPATCH(request->fleet);
    struct node *node = node_find_or_add(dispatch, request->caller.name);
    if (!node->run || strcmp(node->run, run) != 0) {
        if (node_is_connected(node))
            return refuse_rival(request, node, host, err);
        replace_text(&node->run, must_strdup(run));
        replace_text(&node->host, must_strdup(host));
        replace_text(&node->version, must_strdup(version));
        replace_json(&node->cards, NULL);
        replace_json(&node->watched, NULL);
        node->revision++;
    }
    node->seen_ns = clock_now_ns();
    struct member *member = node->member;
    int64_t patience_ns = MIN(POLL_PATIENCE_NS, member ? member->capture->node_timeout_ns / 3 : INT64_MAX);
    if (revision == node->revision && request_park(request, &node->polls, patience_ns)) {
        /* Only here is it known that the request has just come, and is not one that was parked. */
        if (member)
            member->heard_ns = node->seen_ns;
        node->next_poll_due_ns = 0;
        return 0;
    }
    node->next_poll_due_ns = node->seen_ns + BETWEEN_POLLS_NS;
    return reply_json(request,
                      json_pack("{sI sb sb s[o*]}", "revision", (json_int_t)node->revision, "wants_cards",
                                !node->cards, "wants_processes", node->processes_wanted_until_ns != 0,
                                "captures", member ? member_order(member) : NULL),
                      err);
}

static bool is_plain(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_is_array(json_array_get(value, i)) || json_is_object(json_array_get(value, i)))
            return false;
    return !json_is_object(value);
}

static bool is_absent_or_table(json_t *list) {
    const char *key;
    json_t *value;
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_object(json_array_get(list, i)))
            return false;
        json_object_foreach(json_array_get(list, i), key, value) {
            if (!is_plain(value))
                return false;
        }
    }
    return !list || json_is_array(list);
}

int answer_inventory(struct request *request, struct error *err) {
    json_auto_t *body = request_json(request, err);
    if (!body)
        return -1;
    json_t *cards = json_object_get(body, "cards"), *processes = json_object_get(body, "processes");
    if (!is_absent_or_table(cards) || !is_absent_or_table(processes) ||
        json_dumpb(cards, NULL, 0, JSON_COMPACT) > MAX_CARDS_BYTES)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "cards and processes are lists of objects with plain values, and cards takes "
                              "at most %d bytes",
                              MAX_CARDS_BYTES);
    LOCK_DISPATCH(request->fleet);
    struct node *node = node_find_or_add(dispatch, request->caller.name);
    if (cards)
        replace_json(&node->cards, cards);
    if (clock_now_ns() < node->processes_wanted_until_ns && processes) {
        replace_json(&node->processes, processes);
        node->processes_seen_ns = clock_now_ns();
        waiters_wake(&node->viewers);
    } else if (node->processes_wanted_until_ns && processes) {
        node->processes_wanted_until_ns = 0;
        replace_json(&node->processes, NULL);
        node_notify(request->fleet, node);
    }
    return reply_json(request, json_object(), err);
}
