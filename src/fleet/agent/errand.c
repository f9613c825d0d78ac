#include "fleet/agent/errand.h"

#include "fleet/agent/recorder.h"
#include "fleet/storage/transfer.h"
#include "store/folder.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define TELL_INTERVAL_NS (500 * MILLISECOND_NS)
#define TELL_LIMIT_NS (5 * SECOND_NS)
#define FAREWELL_LIMIT_NS SECOND_NS

static const struct progress failed = {.state = "failed"};

static void send_progress(struct errand *errand, struct progress progress, int64_t timeout_ns) {
    json_auto_t *body = json_pack(
        "{ss sI sI so* so* so*}", "state", progress.state, "done", progress.done, "all", progress.all,
        "error", progress.state == failed.state ? json_text_or_null(errand->failure.message) : NULL,
        "clock_uncertainty_ns",
        errand->clock.to_server_ns ? json_integer(errand->clock.uncertainty_ns) : NULL, "first_step_unix_ns",
        errand->first_step_ns ? json_unix_ns(errand->first_step_ns + errand->clock.to_server_ns) : NULL);
    AUTO_FREE char *path = must_format("/agent/captures/%s/progress", errand->order.capture);
    errand->told = progress;
    errand->told_reply_count = errand->line->node->reply_count;
    json_auto_t *reply = line_call(errand->line, "PUT", path, body, timeout_ns, &(struct error){0});
    errand->was_heard = reply;
    errand->told_ns = clock_now_ns();
}

/* Again after each poll, since that is how a server that has restarted learns it. */
bool errand_tell(struct errand *errand, struct progress progress) {
    const struct node *node = errand->line->node;
    bool is_news = !errand->told.state || strcmp(progress.state, errand->told.state) != 0 ||
                   node->reply_count != errand->told_reply_count;
    bool is_due = (!errand->was_heard || progress.done != errand->told.done) &&
                  clock_now_ns() - errand->told_ns >= TELL_INTERVAL_NS;
    if (!node->is_recalled && (is_news || is_due))
        send_progress(errand, progress, TELL_LIMIT_NS);
    return !node->is_recalled;
}

/* False if the order is recalled first. */
static bool linger(struct errand *errand, struct progress progress, int64_t ns) {
    struct node *node = errand->line->node;
    for (int64_t began_ns = clock_now_ns(); errand_tell(errand, progress);) {
        int64_t now_ns = clock_now_ns(), left_ns = ns - (now_ns - began_ns);
        if (left_ns <= 0)
            return true;
        struct timespec next = clock_to_timespec(now_ns + MIN(left_ns, TELL_INTERVAL_NS));
        pthread_mutex_lock(&node->lock);
        if (!node->is_recalled && node->reply_count == errand->told_reply_count)
            pthread_cond_clockwait(&node->changed, &node->lock, CLOCK_MONOTONIC, &next);
        pthread_mutex_unlock(&node->lock);
    }
    return false;
}

static int make_folder(const struct errand *errand, struct error *err) {
    const struct state *state = &errand->line->node->state;
    folder_remove(state->fd, errand->order.capture);
    if (mkdirat(state->fd, errand->order.capture, 0700) < 0)
        return error_set(err, "cannot write to %s: %s; make room there, or give the agent another --state",
                         state->path, strerror(errno));
    return 0;
}

static int take_minute_before(struct errand *errand, struct error *err) {
    const struct node *node = errand->line->node;
    while (node->is_saving_recent)
        if (!linger(errand, (struct progress){.state = "analysing"}, WATCH_TICK_NS))
            return error_set(err, "the order was recalled");
    if (make_folder(errand, err) < 0)
        return -1;
    if (folder_move(node->state.fd, folder_path(RECENT_FOLDER "/%s", errand->order.precedes).text,
                    folder_path("%s/" PART_FOLDER, errand->order.capture).text) < 0)
        return error_set(err, "its agent has not kept that minute; see its log");
    return 0;
}

/* Nothing is kept before the start is chosen, so until then a new agent may attach afresh. */
static int record(struct errand *errand, struct error *err) {
    const struct node *node = errand->line->node;
    const char *id = errand->order.capture;
    if (state_was_recorded(&node->state, id))
        return error_set(err,
                         "the agent was restarted while it recorded; the job is unharmed, so record again");
    if (node->start_unix_ns)
        return error_set(err, "the agent was not attached by the common start; record again");
    if (make_folder(errand, err) < 0)
        return -1;
    for (int failures = 1; line_read_clock(errand->line, &errand->clock, err) < 0; failures++)
        if (!linger(errand, (struct progress){.state = "attaching"}, back_off_ns(failures)))
            return -1;
    return errand_watch_recorder(errand, false, err);
}

static bool tell_sent_bytes(void *errand, int64_t done_bytes, int64_t all_bytes) {
    return errand_tell(errand, (struct progress){"uploading", done_bytes, all_bytes});
}

/* part_send outlasts all trouble but a token that has run out. */
static int send_part(struct errand *errand, const char *part, struct error *err) {
    struct line *line = errand->line;
    struct progress progress = {.state = "uploading"};
    for (int failures = 0; linger(errand, progress, failures ? back_off_ns(failures) : 0); failures++) {
        if (line_authorize(line, err) < 0)
            continue;
        if (part_send(&line->client, errand->order.capture, part,
                      (struct part_progress){tell_sent_bytes, errand}, err) == 0)
            return 0;
        if (err->number != EACCES)
            return -1;
        line->was_refused = true;
        progress = errand->told;
    }
    return -1;
}

/* It goes on from whatever an agent before this one left. */
static int make_and_send_part(struct errand *errand, struct error *err) {
    AUTO_FREE char *part = must_format("%s/" PART_FOLDER, errand->folder);
    if (access(part, F_OK) < 0 &&
        (*errand->order.precedes              ? take_minute_before(errand, err)
         : recorder_left_rows(errand->folder) ? errand_watch_recorder(errand, true, err)
                                              : record(errand, err)) < 0)
        return -1;
    return send_part(errand, part, err);
}

/* So that the other nodes' report need not wait for this one to time out. What can be resumed is. */
static void bid_farewell(struct errand *errand) {
    const struct node *node = errand->line->node;
    AUTO_FREE char *part = must_format("%s/" PART_FOLDER, errand->folder);
    if (!node->start_unix_ns || access(part, F_OK) == 0 || recorder_left_rows(errand->folder))
        return;
    error_set(&errand->failure, "the agent was stopped while it recorded; record again once it runs");
    errand->line->client.cancel = NULL;
    send_progress(errand, failed, FAREWELL_LIMIT_NS);
    folder_remove(node->state.fd, errand->order.capture);
}

static void run_errand(struct line *line, const json_t *order) {
    const struct node *node = line->node;
    struct errand errand = {.line = line};
    const char *id = errand.order.capture;
    int result = order_from_json(order, &errand.order, &errand.failure);
    errand.folder = must_format("%s/%s", node->state.path, id);
    state_keep_only(&node->state, id);
    log_line("capture %s: ordered", id);
    if (result < 0)
        error_set(&errand.failure, "the agent refuses the order: %s; run one version of gputap on both",
                  errand.failure.message);
    else
        result = make_and_send_part(&errand, &errand.failure);
    if (result < 0 && *node->is_stopping) {
        bid_farewell(&errand);
    } else {
        folder_remove(node->state.fd, id);
        log_line("capture %s: %s", id,
                 result == 0         ? "sent"
                 : node->is_recalled ? "the server needs no more of it"
                                     : errand.failure.message);
        if (result < 0)
            linger(&errand, failed, INT64_MAX);
    }
    order_targets_free(&errand.order.targets);
    free(errand.folder);
}

void *errands_run(void *argument) {
    struct line *line = argument;
    struct node *node = line->node;
    pthread_mutex_lock(&node->lock);
    /* Until the server has spoken, nothing that is on disk is known to be unwanted. */
    while (!node->reply_count && !*node->is_stopping)
        pthread_cond_wait(&node->changed, &node->lock);
    while (!*node->is_stopping) {
        json_auto_t *order = json_deep_copy(node->order);
        node->is_recalled = false;
        pthread_mutex_unlock(&node->lock);
        if (order)
            run_errand(line, order);
        else
            state_keep_only(&node->state, "");
        pthread_mutex_lock(&node->lock);
        while (!node->is_recalled)
            pthread_cond_wait(&node->changed, &node->lock);
    }
    pthread_mutex_unlock(&node->lock);
    return NULL;
}
