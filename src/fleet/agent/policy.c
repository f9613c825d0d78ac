/* The agent's watch. The server takes the captures, since it knows the job's other nodes. Each node saves its
 * last minute when the order comes, and sends that for a second order. */

#include "fleet/agent/node.h"
#include "store/folder.h"

#include <string.h>
#include <sys/stat.h>

#define CALL_LIMIT_NS (5 * SECOND_NS)
#define RETRY_NS SECOND_NS
#define HUSH_NS (2 * SECOND_NS)

struct policy {
    struct line *line;
    struct watcher *watcher;
    json_t *listed; /* what the server has, or NULL */
    int64_t listed_connection, next_list_ns;
    int failures;
    char own_capture[CAPTURE_ID_SIZE]; /* until its minute before is ordered; else empty */
    int64_t next_ask_ns;
    struct error last_failure;
};

void policy_log_event(const json_t *event) {
    log_line("watch: %s: %s", json_text_at(event, "event"), json_text_at(event, "text"));
}

static void log_failure(struct policy *policy, const char *what, const struct error *err) {
    if (!*policy->line->node->is_stopping && strcmp(err->message, policy->last_failure.message) != 0)
        log_line("watch: %s: %s", what, err->message);
    policy->last_failure = *err;
}

static json_t *job_json(const struct job *job, int64_t now_ns) {
    json_t *resting = json_object();
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
        json_object_set_new(resting, trigger_names[trigger],
                            json_boolean(now_ns < job->troubles[trigger].rest_until_ns));
    bool has_other_nodes = job_has_other_nodes(job);
    return json_pack("{ss so sb sb so}", "key", job->key, "pids", job_pids_json(job), "has_other_nodes",
                     has_other_nodes, "is_busy", has_other_nodes && job_is_busy_aside(job, now_ns), "resting",
                     resting);
}

/* Only what has changed, so a quiet fleet sends nothing. */
static void list_jobs(struct policy *policy) {
    int64_t now_ns = clock_now_ns(), connection = policy->line->node->connection_count;
    json_t *jobs = json_array();
    json_auto_t *body = json_pack("{so}", "jobs", jobs);
    LIST_EACH (job, &policy->watcher->jobs)
        json_array_append_new(jobs, job_json(*job, now_ns));
    if (!connection || now_ns < policy->next_list_ns ||
        (connection == policy->listed_connection && json_equal(body, policy->listed)))
        return;
    struct error err;
    json_auto_t *reply = line_call(policy->line, "PUT", "/agent/watched", body, CALL_LIMIT_NS, &err);
    json_decref(policy->listed);
    policy->listed = reply ? json_incref(body) : NULL;
    policy->listed_connection = connection;
    policy->failures = reply ? 0 : policy->failures + 1;
    policy->next_list_ns = reply ? 0 : clock_now_ns() + back_off_ns(policy->failures);
    if (!reply)
        log_failure(policy, "the server does not know what is watched here", &err);
}

static void raise_alarm(struct policy *policy, const struct alarm *alarm) {
    struct order_settings settings = {.sources = alarm->sources, .duration_ns = alarm->duration_ns};
    if (settings.sources.wanted[SOURCE_ID_STEPS])
        snprintf(settings.step_at, sizeof settings.step_at, "%s", alarm->job->policy->step_at ?: "");
    json_auto_t *body =
        json_pack("{ss ss ss so}", "job", alarm->job->key, "trigger", trigger_names[alarm->trigger], "reason",
                  alarm->reason, "settings", order_settings_to_json(&settings));
    struct error err = {"its answer names no capture; check --server", 0};
    json_auto_t *reply = line_call(policy->line, "POST", "/agent/alarms", body, CALL_LIMIT_NS, &err);
    const char *id = json_text_at(reply, "id");
    /* Until the order comes, too. */
    alarm->job->hushed_until_ns = clock_now_ns() + HUSH_NS;
    if (capture_id_is_valid(id))
        memcpy(policy->own_capture, id, CAPTURE_ID_SIZE);
    else
        log_failure(policy, "the server takes no capture yet", &err);
}

static void ask_for_minute_before(struct policy *policy) {
    AUTO_FREE char *path = must_format("/agent/captures/%s/minute-before", policy->own_capture);
    struct error err;
    json_auto_t *reply = line_call(policy->line, "POST", path, NULL, CALL_LIMIT_NS, &err);
    policy->next_ask_ns = clock_now_ns() + RETRY_NS;
    if (reply || err.number == LINK_STATUS(404))
        *policy->own_capture = '\0';
}

static int save_recent(struct policy *policy, const struct job *job, const char *capture, struct error *err) {
    const struct state *state = &policy->line->node->state;
    struct clock_reading clock;
    folder_remove(state->fd, RECENT_FOLDER);
    if (mkdirat(state->fd, RECENT_FOLDER, 0700) < 0)
        return error_from_errno(err, "cannot write to %s", state->path);
    if (line_read_clock(policy->line, &clock, err) < 0)
        return -1;
    AUTO_FREE char *path = must_format("%s/" RECENT_FOLDER "/%s", state->path, capture);
    struct rendezvous offset = {.to_server_ns = clock.to_server_ns,
                                .clock_uncertainty_ns = clock.uncertainty_ns};
    return job_save_recent(job, path, &offset, NULL, err);
}

static void see_order(struct policy *policy, const json_t *json) {
    struct order order;
    struct error err;
    if (order_from_json(json, &order, &err) < 0)
        return;
    LIST_EACH (job, &policy->watcher->jobs) {
        bool is_named = false;
        LIST_EACH (subject, &(*job)->subjects)
            is_named |= pid_list_has(&order.targets.pids, (*subject)->process.pid);
        if (!is_named)
            continue;
        job_note_capture(*job, order.trigger, order.settings.duration_ns);
        if (save_recent(policy, *job, order.capture, &err) < 0)
            log_failure(policy, "the last minute was not saved", &err);
        break;
    }
    order_targets_free(&order.targets);
}

static void take_order(struct policy *policy) {
    struct node *node = policy->line->node;
    pthread_mutex_lock(&node->lock);
    json_t *order = node->triggered;
    node->triggered = NULL;
    pthread_mutex_unlock(&node->lock);
    if (order)
        see_order(policy, order);
    json_decref(order);
    pthread_mutex_lock(&node->lock);
    node->is_saving_recent = node->triggered;
    pthread_mutex_unlock(&node->lock);
}

void *policy_run(void *argument) {
    struct policy policy = {argument, .watcher = &((struct line *)argument)->node->watcher};
    for (; !*policy.line->node->is_stopping; clock_sleep_ns(WATCH_TICK_NS)) {
        take_order(&policy);
        watcher_tick(policy.watcher);
        list_jobs(&policy);
        struct alarm alarm;
        if (*policy.own_capture && clock_now_ns() >= policy.next_ask_ns)
            ask_for_minute_before(&policy);
        else if (!*policy.own_capture && policy.listed && watcher_find_alarm(policy.watcher, &alarm))
            raise_alarm(&policy, &alarm);
    }
    json_decref(policy.listed);
    return NULL;
}
