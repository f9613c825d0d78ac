/* What `gputap report` prints. */

#include "base/text.h"
#include "report/findings.h"
#include "report/json_report.h"
#include "report/text_report.h"
#include "serve/router.h"

#include <string.h>

static struct process_range all_processes(const struct request *request) {
    return manifest_all_processes(profile_manifest(request->profile));
}

static int answer_report(struct request *request, struct error *err) {
    return print_json(request->profile, all_processes(request), reply_stream(request, TYPE_JSON), err);
}

/* The end of the next key whose value is an instant, or NULL. No string can look like one, since a quote in a
 * string has a backslash before it. */
static const char *find_instant(const char *json) {
    static const char *const keys[] = {"\"start_ns\":", "\"end_ns\":"};
    for (; (json = strchr(json + 1, '"'));)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if ((json[-1] == ',' || json[-1] == '{') && text_starts_with(json, keys[i]))
                return json + strlen(keys[i]);
    return NULL;
}

/* It works on the text, as the values of a million steps would take gigabytes. */
static void print_on_axis(FILE *out, const char *json, const struct request *request) {
    for (const char *value; (value = find_instant(json));) {
        fwrite(json, 1, value - json, out);
        int64_t stored_ns = strtoll(value, (char **)&json, 10);
        if (json > value)
            fprintf(out, "%jd", axis_place(request->axis, request->process, stored_ns));
    }
    fputs(json, out);
}

static int answer_process(struct request *request, struct error *err) {
    AUTO_FREE char *json = NULL;
    size_t size;
    FILE *out = open_memstream(&json, &size);
    int status = print_process_json(request->profile, request->process, out, err);
    fclose(out);
    if (status == 0)
        print_on_axis(reply_stream(request, TYPE_JSON), json, request);
    return status;
}

/* On a wide page in colour, each paragraph is a line that starts with its style. */
static json_t *sentences_json(const struct overview *overview, const struct findings *findings) {
    AUTO_FREE char *text = NULL;
    size_t size;
    struct page page = {open_memstream(&text, &size), INT16_MAX, .colour = true, findings};
    print_headline(&page, overview);
    fclose(page.out);
    json_t *sentences = json_array();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " ");
        const char *tone = *line != '\033'                    ? "plain"
                           : strncmp(line + 1, "[1m", 3) == 0 ? "strong"
                           : strncmp(line + 1, "[2m", 3) == 0 ? "faint"
                                                              : "alert";
        line += *line == '\033' ? strcspn(line, "m") + 1 : 0;
        if (*line)
            json_array_append_new(sentences,
                                  json_pack("{ss ss%}", "tone", tone, "text", line, strcspn(line, "\033")));
    }
    return sentences;
}

static void place_links(const struct findings *findings, const struct axis *axis) {
    LIST_EACH (finding, &findings->list)
        LIST_EACH (evidence, &finding->evidence) {
            struct timeline_link *link = &evidence->link;
            if (link->end_ns)
                *link = (struct timeline_link){link->process, axis_place(axis, link->process, link->start_ns),
                                               axis_place(axis, link->process, link->end_ns)};
        }
}

static json_t *headline_json(const struct request *request, struct process_range range, struct error *err) {
    AUTO(overview_free) struct overview overview = {0};
    AUTO(findings_free) struct findings findings = {0};
    if (overview_build_on(&overview, request->profile, range, request->cluster, err) < 0 ||
        diagnose(&findings, &overview, err) < 0)
        return NULL;
    findings_lead_with_danger(&findings);
    place_links(&findings, request->axis);
    return json_pack("{so so}", "findings", findings_json(&findings, &overview), "sentences",
                     sentences_json(&overview, &findings));
}

/* It reads every process, so the state keeps it. */
static int answer_headline(struct request *request, struct error *err) {
    json_t **kept = request->state;
    *kept = *kept ?: headline_json(request, all_processes(request), err);
    return *kept ? reply_json(request, json_incref(*kept), err) : -1;
}

static void forget_headline(void *kept) {
    json_decref(*(json_t **)kept);
}

static int answer_process_headline(struct request *request, struct error *err) {
    json_t *json = headline_json(request, (struct process_range){request->process, 1}, err);
    return json ? reply_json(request, json, err) : -1;
}

static void list_exported(struct exported *exported) {
    exported_add(exported, "headline");
    LIST_EACH (process, &exported->processes) {
        exported_add(exported, "processes/%zu/report", *process);
        exported_add(exported, "processes/%zu/headline", *process);
    }
}

const struct service report_service = {
    .routes =
        (const struct route[]){{.path = "report", .answer = answer_report, .is_slow = true},
                               {.path = "headline", .answer = answer_headline, .is_slow = true},
                               {.path = "processes/{process}/report", .answer = answer_process},
                               {.path = "processes/{process}/headline", .answer = answer_process_headline},
                               {0}},
    .state_size = sizeof(json_t *),
    .free_state = forget_headline,
    .list_exported = list_exported,
};
