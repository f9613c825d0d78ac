#include "cli/record_remote.h"

#include "cli/cli.h"
#include "cli/progress.h"
#include "fleet/remote/remote.h"
#include "fleet/storage/transfer.h"
#include "store/spool_folder.h"

#include <string.h>

static atomic_bool wants_cancel;

static void ask_to_cancel(int number) {
    (void)number;
    wants_cancel = true;
}

static void take_signals(void (*handler)(int number)) {
    /* The second ends gputap outright. */
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int add_instance(json_t *targets, const char *text, struct error *err) {
    const char *colon = strchrnul(text, ':');
    AUTO_FREE char *instance = must_format("%.*s", (int)(colon - text), text);
    if (!instance_id_is_valid(instance))
        return error_set(err, "--instance takes ID or ID:PID,PID, not '%s'", text);
    AUTO(order_targets_free) struct order_targets processes = {.all_gpu = !*colon};
    if (*colon && cli_parse_pids(colon + 1, &processes.pids, err) < 0)
        return -1;
    json_t *target = order_targets_to_json(&processes);
    json_object_del(target, "pods");
    json_object_set_new(target, "instance", json_string(instance));
    return json_array_append_new(targets, target);
}

static int add_pod(json_t *targets, const char *text, struct error *err) {
    const char *slash = strchr(text, '/');
    if (!slash || json_array_append_new(
                      targets, json_pack("{ss% ss}", "namespace", text, slash - text, "pod", slash + 1)))
        return error_set(err, "with --server, --pod takes NAMESPACE/NAME, not '%s'", text);
    return 0;
}

static int add_targets(json_t *targets, const struct record_request *request, struct error *err) {
    const struct remote_options *remote = &request->remote;
    LIST_EACH (instance, &remote->instances)
        if (add_instance(targets, *instance, err) < 0)
            return -1;
    LIST_EACH (pod, &request->pods)
        if (add_pod(targets, *pod, err) < 0)
            return -1;
    if (!remote->namespace != !remote->selector)
        return error_set(err, "--namespace and --selector go together");
    if (remote->selector)
        json_array_append_new(targets, json_pack("{so so}", "namespace", json_text_or_null(remote->namespace),
                                                 "selector", json_text_or_null(remote->selector)));
    if (!json_array_size(targets))
        return error_set(err, "say what to record with --instance ID[:PID,...], --pod NS/NAME, or "
                              "--namespace NS --selector LABELS");
    return 0;
}

/* A failure is wrong usage. */
static json_t *plan_json(const struct record_request *request, struct error *err) {
    const struct capture_options *capture = &request->capture;
    struct order_settings settings = {.sources = capture->sources,
                                      .duration_ns = capture->duration_ns,
                                      .steps = capture->steps.count,
                                      .skip = capture->steps.skip,
                                      .step_timeout_ns = capture->steps.timeout_ns};
    snprintf(settings.step_at, sizeof settings.step_at, "%s", capture->step_at ?: "");
    json_auto_t *targets = json_array();
    if (add_targets(targets, request, err) < 0)
        return NULL;
    int64_t timeout_ms = request->remote.node_timeout_ns / MILLISECOND_NS;
    return json_pack("{so sO so so*}", "name", json_text_or_null(request->remote.name ?: ""), "targets",
                     targets, "settings", order_settings_to_json(&settings), "node_timeout_ms",
                     timeout_ms ? json_integer(timeout_ms) : NULL);
}

/* So that no job is recorded for a folder that cannot take the profile. */
static int check_folder(const char *path, struct error *err) {
    AUTO(spool_folder_close) struct spool_folder folder;
    if (spool_folder_claim(&folder, path, err) < 0)
        return -1;
    spool_folder_remove(&folder);
    return 0;
}

static void show_warnings(const struct remote *remote) {
    const json_t *warnings = json_object_get(remote->capture, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        cli_warn(json_string_value(json_array_get(warnings, i)));
}

static int print_report(struct remote *remote, const struct record_request *request) {
    const char *folder = request->capture.profile_path;
    struct report_options options = cli_report_options(request->json);
    struct error err;
    if (folder)
        return profile_fetch(&remote->client, remote->id, folder, &err) < 0
                   ? cli_fail(&err)
                   : cli_print_report(folder, request->json);
    show_warnings(remote);
    return remote_print_report(remote, &options, STDOUT_FILENO, &err) < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

int record_remote(const struct record_request *request) {
    struct error err;
    json_auto_t *plan = plan_json(request, &err);
    if (!plan)
        return cli_usage_error(&record_command, "%s", err.message);
    if (request->capture.profile_path && check_folder(request->capture.profile_path, &err) < 0)
        return cli_fail(&err);
    take_signals(ask_to_cancel);
    AUTO(remote_close) struct remote remote = {0};
    if (remote_start(&remote, &request->remote.link, plan, &err) < 0)
        return cli_fail(&err);
    fprintf(stderr, "Capture: %scapture?id=%s&follow=1\n", remote.console_url, remote.id);
    struct follower follower = {&wants_cancel, progress_show_nodes, request->capture.warn};
    int result = remote_follow(&remote, &follower, &err);
    take_signals(SIG_DFL);
    progress_clear();
    if (result < 0) {
        /* The error tells of one node. */
        if (json_array_size(json_object_get(remote.capture, "warnings")) > 1)
            show_warnings(&remote);
        return cli_fail(&err);
    }
    int status = print_report(&remote, request);
    fprintf(stderr, "Report: %s?profile=%s\n", remote.console_url, remote.id);
    return status;
}
