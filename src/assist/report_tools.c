/* What `gputap report` prints, in the parts that a model asks for. */

#include "assist/tool.h"
#include "base/cleanup.h"
#include "report/findings.h"
#include "report/json_report.h"
#include "report/report.h"

#include <string.h>

static int print_numbered_findings(const struct tool_call *call, struct error *err) {
    AUTO(overview_free) struct overview overview = {0};
    AUTO(findings_free) struct findings found = {0};
    struct process_range all = manifest_all_processes(profile_manifest(call->profile));
    if (overview_build(&overview, call->profile, all, err) < 0 || diagnose(&found, &overview, err) < 0)
        return -1;
    json_auto_t *findings = findings_json(&found, &overview);
    if (!json_array_size(findings))
        fputs("No rule found a fault. `summary` says where the time went.\n", call->out);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_auto_t *finding = json_pack("{so}", "id", json_sprintf("F%zu", i + 1));
        json_object_update(finding, json_array_get(findings, i));
        tool_print_json(call->out, finding);
    }
    return 0;
}

const struct tool findings_tool = {
    "findings",
    "What gputap's rules found wrong, costliest first, one JSON object a line: an id to cite such as F1, the "
    "cause, its evidence, the user's source line, advice, and cost_ns, the most time that a fix could win.",
    (const struct field[]){PROFILE_FIELD, OFFSET_FIELD, {0}},
    .run = print_numbered_findings,
    .is_apart = true,
};

static int print_summary(const struct tool_call *call, struct error *err) {
    int64_t pid = argument_integer(call->arguments, "pid", -1);
    int64_t rank = argument_integer(call->arguments, "rank", -1);
    if (pid >= 0 && rank >= 0)
        return error_set(err, "give either `pid` or `rank`");
    struct report_options options = {.width = TEXT_WIDTH};
    if (pid >= 0 || rank >= 0)
        options.choice = (struct process_choice){pid < 0 ? CHOOSE_RANK : CHOOSE_PID, pid < 0 ? rank : pid};
    return report_print_profile(call->profile, &options, call->out, err);
}

const struct tool summary_tool = {
    "summary",
    "The text report, with the answer first: how busy the GPU was and why it was idle, steps, top kernels, "
    "operators, hot Python lines, collectives and memory. Of many processes it details the telling ones.",
    (const struct field[]){PROFILE_FIELD,
                           {"rank", FIELD_INTEGER, "Only the process of this rank.", .most = INT32_MAX},
                           {"pid", FIELD_INTEGER, "Only the process with this pid.", .most = INT32_MAX},
                           OFFSET_FIELD,
                           {0}},
    .run = print_summary,
    .is_apart = true,
};

/* The keys of the report, with those of its one process among them. */
static json_t *load_details(const struct tool_call *call, struct error *err) {
    struct process_range range;
    if (tool_one_process(call, &range, err) < 0)
        return NULL;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    int status = print_json(call->profile, range, out, err);
    fclose(out);
    if (status < 0)
        return NULL;
    json_error_t fault;
    json_t *report = json_loadb(text, size, JSON_ALLOW_NUL, &fault);
    if (!report)
        error_set(err, "the report cannot be read: %s; use `sql`", fault.text);
    json_object_update(report, json_array_get(json_object_get(report, "processes"), 0));
    json_object_del(report, "processes");
    json_object_del(report, "findings");
    return report;
}

static int print_details(const struct tool_call *call, struct error *err) {
    json_auto_t *details = load_details(call, err);
    if (!details)
        return -1;
    const char *key = argument_text(call->arguments, "key");
    json_t *value = key ? json_object_get(details, key) : NULL;
    if (key && !value)
        return error_set(err, "there is no key '%s'; leave `key` out to list them", key);
    for (size_t i = 0; i < json_array_size(value); i++)
        tool_print_json(call->out, json_array_get(value, i));
    if (value && !json_array_size(value))
        tool_print_json(call->out, value);
    if (value)
        return 0;
    json_object_foreach(details, key, value) {
        fprintf(call->out, "%s: ", key);
        if (json_array_size(value) || json_object_size(value))
            fprintf(call->out, "%zu %s\n", json_array_size(value) ?: json_object_size(value),
                    json_is_array(value) ? "rows" : "keys");
        else
            tool_print_json(call->out, value);
    }
    return 0;
}

const struct tool details_tool = {
    "details",
    "The exact figures behind `summary` for one process, as JSON with a row on each line. Without `key` it "
    "lists the keys, such as gpu_time, steps, top_kernels, idle_by_cause, gpu_gaps, top_python, collectives, "
    "memory and sources (what was recorded, and what was dropped).",
    (const struct field[]){PROFILE_FIELD,
                           PROCESS_FIELD("The default is the first rank or user of a GPU."),
                           {"key", FIELD_TEXT, "The part to show.", .most = 64},
                           OFFSET_FIELD,
                           {0}},
    .run = print_details,
    .is_apart = true,
};
