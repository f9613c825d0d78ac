#include "report/findings.h"

#include "report/json_parts.h"
#include "report/wording.h"

#define MAX_PRINTED 8

static void print_finding(const struct page *page, const struct finding *finding,
                          const struct manifest *manifest, bool is_one_of_several) {
    AUTO_FREE char *source = finding->source.function ? describe_code(&finding->source) : NULL;
    AUTO_FREE char *who =
        describe_processes(&manifest->processes.items[finding->process], finding->processes.count);
    page_paragraph(page, 0, PAGE_ALERT, "%s%s%s%s%s.", finding->title, is_one_of_several ? ", on " : "",
                   is_one_of_several ? who : "", source ? ". Look at " : "", source ?: "");
    LIST_EACH (evidence, &finding->evidence) {
        AUTO_FREE char *code = evidence->code.function ? describe_code(&evidence->code) : NULL;
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "%s%s%s.", evidence->text, code ? " at " : "",
                       code ?: "");
    }
    page_paragraph(page, PAGE_INDENT, PAGE_STRONG, "%s", finding->advice);
    fputc('\n', page->out);
}

void print_findings(const struct page *page, const struct findings *findings,
                    const struct overview *overview) {
    for (size_t i = 0; i < findings->list.count && i < MAX_PRINTED; i++)
        print_finding(page, &findings->list.items[i], profile_manifest(overview->typical->profile),
                      overview->processes.count > 1);
    if (findings->list.count > MAX_PRINTED)
        page_paragraph(page, 0, PAGE_ALERT, "--json has %zu more findings.",
                       findings->list.count - MAX_PRINTED);
}

static json_t *link_json(const struct timeline_link *link) {
    return link->end_ns ? json_pack("{sI sI sI}", "process", (json_int_t)link->process, "start_ns",
                                    link->start_ns, "end_ns", link->end_ns)
                        : json_null();
}

static json_t *finding_json(const struct finding *finding, const struct manifest *manifest) {
    json_t *processes = json_array(), *ranks = json_array(), *steps = json_array(), *evidence = json_array();
    LIST_EACH (process, &finding->processes) {
        json_array_append_new(processes, json_integer((json_int_t)*process));
        if (manifest->processes.items[*process].rank != UNKNOWN_NUMBER)
            json_array_append_new(ranks, json_integer(manifest->processes.items[*process].rank));
    }
    LIST_EACH (step, &finding->steps)
        json_array_append_new(steps, json_integer(*step));
    LIST_EACH (item, &finding->evidence)
        json_array_append_new(evidence, json_pack("{ss sI ss so so}", "name", item->name, "value",
                                                  item->value, "text", item->text, "source",
                                                  code_json(&item->code), "link", link_json(&item->link)));
    return json_pack("{ss ss so so sI so so ss so sI}", "rule", finding->rule, "title", finding->title,
                     "ranks", ranks, "steps", steps, "cost_ns", finding->cost_ns, "evidence", evidence,
                     "source", code_json(&finding->source), "advice", finding->advice, "processes", processes,
                     "process", (json_int_t)finding->process);
}

json_t *findings_json(const struct findings *findings, const struct overview *overview) {
    json_t *list = json_array();
    LIST_EACH (finding, &findings->list)
        json_array_append_new(list, finding_json(finding, profile_manifest(overview->typical->profile)));
    return list;
}
