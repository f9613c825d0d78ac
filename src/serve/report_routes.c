/* What `gputap report` prints. */

#include "report/json_report.h"
#include "report/text_report.h"
#include "serve/router.h"

#include <string.h>

static struct process_range all_processes(const struct request *request) {
    return (struct process_range){0, profile_manifest(request->profile)->processes.count};
}

static int answer_report(struct request *request, struct error *err) {
    return print_json(request->profile, all_processes(request), reply_stream(request, TYPE_JSON), err);
}

static bool is_instant(const char *key) {
    return strcmp(key, "start_ns") == 0 || strcmp(key, "end_ns") == 0;
}

static void place_on_axis(json_t *json, const struct request *request) {
    const char *key;
    size_t index;
    json_t *value;
    json_array_foreach(json, index, value) place_on_axis(value, request);
    json_object_foreach(json, key, value) {
        if (json_is_integer(value) && is_instant(key))
            json_integer_set(value, axis_place(request->axis, request->process, json_integer_value(value)));
        place_on_axis(value, request);
    }
}

static int answer_process(struct request *request, struct error *err) {
    struct exchange *exchange = request->exchange;
    struct process_range range = {request->process, 1};
    if (print_json(request->profile, range, reply_stream(request, TYPE_JSON), err) < 0)
        return -1;
    exchange_end_reply(exchange);
    json_auto_t *report = json_loadb(exchange->reply, exchange->reply_size, JSON_ALLOW_NUL, NULL);
    json_t *process = json_array_get(json_object_get(report, "processes"), 0);
    place_on_axis(process, request);
    return reply_json(request, json_incref(process), err);
}

/* On a wide page in colour, each paragraph is a line that starts with its style. */
static json_t *sentences_json(const struct overview *overview) {
    AUTO_FREE char *text = NULL;
    size_t size;
    struct page page = {open_memstream(&text, &size), INT16_MAX, .colour = true};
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

static int reply_headline(struct request *request, struct process_range range, struct error *err) {
    AUTO(overview_free) struct overview overview = {0};
    if (overview_build(&overview, request->profile, range, err) < 0)
        return -1;
    return reply_json(request, json_pack("{s[] so}", "findings", "sentences", sentences_json(&overview)),
                      err);
}

static int answer_headline(struct request *request, struct error *err) {
    return reply_headline(request, all_processes(request), err);
}

static int answer_process_headline(struct request *request, struct error *err) {
    return reply_headline(request, (struct process_range){request->process, 1}, err);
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
    .list_exported = list_exported,
};
