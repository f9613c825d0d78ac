#include "fleet/agent/node.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>

/* The server holds a poll for up to 50 s. */
#define POLL_LIMIT_NS (65 * SECOND_NS)
/* A server that answers at once must not make the agent spin. */
#define SHORTEST_POLL_NS (20 * MILLISECOND_NS)
#define SHORTEST_IDLE_POLL_NS (250 * MILLISECOND_NS)
#define LINE_COUNT 4

static atomic_bool is_stopping;

struct polling {
    struct line *line;
    json_t *request;
    int failures;
    struct error last_failure;
    bool is_connected;
};

static void stop(int number) {
    (void)number;
    is_stopping = true;
}

static void take_signals(void) {
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (signal(ending[i], stop) == SIG_IGN && ending[i] == SIGHUP) /* nohup holds */
            signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard a child's exit status */
}

static const char *id_of(const json_t *order) {
    const char *id = json_string_value(json_object_get(order, "capture"));
    return capture_id_is_valid(id) ? id : "";
}

static void take_reply(struct node *node, const json_t *reply, bool is_first) {
    const json_t *capture = json_array_get(json_object_get(reply, "captures"), 0);
    const json_t *order = json_object_get(capture, "order");
    pthread_mutex_lock(&node->lock);
    if (strcmp(id_of(order), id_of(node->order)) != 0) {
        json_decref(node->order);
        node->order = *id_of(order) ? json_deep_copy(order) : NULL;
        node->is_recalled = true;
        if (node->watcher.policy && json_object_get(node->order, "trigger")) {
            json_decref(node->triggered);
            node->triggered = json_deep_copy(order);
            node->is_saving_recent = true;
        }
    }
    node->connection_count += is_first;
    node->start_unix_ns = json_unix_ns_value(json_object_get(json_object_get(capture, "start"), "unix_ns"));
    node->wants_cards |= is_first || json_is_true(json_object_get(reply, "wants_cards"));
    node->wants_processes = json_is_true(json_object_get(reply, "wants_processes"));
    node->reply_count++;
    pthread_cond_broadcast(&node->changed);
    pthread_mutex_unlock(&node->lock);
}

/* A capture goes on, since the server may be back before it ends. */
static void note_failure(struct polling *polling, const struct error *err) {
    struct node *node = polling->line->node;
    if (!is_stopping && (!polling->failures || strcmp(err->message, polling->last_failure.message) != 0))
        log_line("%s (the agent keeps trying)", err->message);
    polling->last_failure = *err;
    polling->failures++;
    polling->is_connected = false;
    json_object_set_new(polling->request, "revision", json_integer(0));
    pthread_mutex_lock(&node->lock);
    node->wants_processes = false;
    pthread_mutex_unlock(&node->lock);
}

/* Returns when to poll again. */
static int64_t poll_once(struct polling *polling) {
    struct node *node = polling->line->node;
    int64_t began_ns = clock_now_ns();
    struct error err;
    json_auto_t *reply =
        line_call(polling->line, "POST", "/agent/poll", polling->request, POLL_LIMIT_NS, &err);
    json_t *revision = json_object_get(reply, "revision");
    if (!json_is_integer(revision) || !json_is_array(json_object_get(reply, "captures"))) {
        if (reply)
            error_set(&err, "the answer to a poll is not a gputap server's; check --server");
        note_failure(polling, &err);
        return clock_now_ns() + back_off_ns(polling->failures);
    }
    if (!polling->is_connected)
        log_line("connected to %s as %s", node->options->link.server, node->options->instance);
    take_reply(node, reply, !polling->is_connected);
    polling->is_connected = true;
    polling->failures = 0;
    bool is_news = !json_equal(revision, json_object_get(polling->request, "revision"));
    json_object_set(polling->request, "revision", revision);
    return began_ns + (is_news ? SHORTEST_POLL_NS : SHORTEST_IDLE_POLL_NS);
}

static void poll_until_stopped(struct line *line) {
    const struct agent_options *options = line->node->options;
    /* It tells the server a restart of this agent from a second one under its name. */
    uint64_t run = 0;
    (void)!getrandom(&run, sizeof run, 0);
    json_auto_t *request = json_pack("{si ss so ss so}", "revision", 0, "version", GPUTAP_VERSION, "host",
                                     json_text_or_null(options->host), "instance", options->instance, "run",
                                     json_sprintf("%016" PRIx64, run));
    struct polling polling = {.line = line, .request = request};
    while (!is_stopping) {
        struct timespec next = clock_to_timespec(poll_once(&polling));
        if (!is_stopping)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

static int run_threads(struct node *node, struct line lines[LINE_COUNT], struct error *err) {
    void *(*const bodies[])(void *) = {errands_run, inventory_run, policy_run};
    pthread_t threads[COUNT_OF(bodies)];
    size_t count = 0, wanted = COUNT_OF(bodies) - !node->watcher.policy;
    while (count < wanted &&
           !(errno = pthread_create(&threads[count], NULL, bodies[count], &lines[count + 1])))
        count++;
    int result = count < wanted ? error_from_errno(err, "cannot start a thread") : 0;
    if (result == 0)
        poll_until_stopped(&lines[0]);
    pthread_mutex_lock(&node->lock);
    is_stopping = node->is_recalled = true;
    pthread_cond_broadcast(&node->changed);
    pthread_mutex_unlock(&node->lock);
    while (count)
        pthread_join(threads[--count], NULL);
    return result;
}

static int open_node(struct node *node, struct line lines[LINE_COUNT], struct error *err) {
    const struct agent_options *options = node->options;
    if (process_check_namespace(err) < 0 || line_open(&lines[0], node, &is_stopping, err) < 0 ||
        line_open(&lines[1], node, &node->is_recalled, err) < 0 ||
        line_open(&lines[2], node, &is_stopping, err) < 0 ||
        (options->watch && line_open(&lines[3], node, &is_stopping, err) < 0) ||
        (!options->kubernetes_token_file && line_authorize(&lines[0], err) < 0) ||
        state_open(&node->state, options->state_path, err) < 0)
        return -1;
    if (process_check_right_to_trace(err) < 0)
        log_line("%s", err->message);
    return options->watch ? watcher_open(&node->watcher, err) : 0;
}

int agent_run(const struct agent_options *options, struct error *err) {
    struct node node = {
        .options = options,
        .state.fd = -1,
        .login = {.token_path = options->kubernetes_token_file, .lock = PTHREAD_MUTEX_INITIALIZER},
        .is_stopping = &is_stopping,
        .watcher = {options->watch, options->instance, .print = policy_log_event},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    struct line lines[LINE_COUNT] = {0};
    take_signals();
    /* Its watch attaches from this process, and must not be suspended while it holds a thread. */
    if (options->watch)
        signal(SIGTSTP, SIG_IGN);
    int result = open_node(&node, lines, err) < 0 ? -1 : run_threads(&node, lines, err);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        link_close(&lines[i].client);
    watcher_close(&node.watcher);
    json_decref(node.order);
    json_decref(node.triggered);
    state_close(&node.state);
    return result;
}
