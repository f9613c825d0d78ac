#include "report/findings.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "report/json_parts.h"
#include "report/wording.h"

#include <sys/param.h>

#define MAX_PRINTED 8
#define PRINTED_CONTEXT 2

static double cost_share(const struct finding *finding) {
    return finding->span_ns > 0 ? (double)finding->cost_ns / (double)finding->span_ns : 0;
}

static int64_t cost_per_step_ns(const struct finding *finding) {
    return (int64_t)(cost_share(finding) * (double)MIN(finding->step_ns, finding->span_ns));
}

static void print_gain(const struct page *page, const struct finding *finding) {
    if (!finding->cost_ns)
        return;
    AUTO_FREE char *each =
        must_format(", or %s of a step's %s", units_duration(cost_per_step_ns(finding)).text,
                    units_duration(finding->step_ns).text);
    page_paragraph(page, PAGE_INDENT, PAGE_STRONG, "A fix could win up to %s of the time: %s in %s%s.",
                   units_percent(finding->cost_ns, finding->span_ns).text,
                   units_duration(finding->cost_ns).text, units_duration(finding->span_ns).text,
                   finding->step_ns ? each : "");
}

static void print_evidence(const struct page *page, const struct evidence *evidence,
                           const struct manifest *manifest) {
    AUTO_FREE char *code = evidence->code.function ? describe_code(&evidence->code) : NULL;
    const struct timeline_link *link = &evidence->link;
    int64_t since_ns = MAX(link->start_ns - manifest->processes.items[link->process].start_ns, 0);
    AUTO_FREE char *when =
        link->end_ns ? must_format(" (%s into the recording)", units_duration(since_ns).text) : NULL;
    page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "%s%s%s%s.", evidence->text, code ? " at " : "", code ?: "",
                   when ?: "");
}

static void print_excerpt(const struct page *page, const struct finding *finding) {
    const struct excerpt *excerpt = &finding->excerpt;
    int64_t marked = finding->source.line - excerpt->first_line, first = MAX(marked - PRINTED_CONTEXT, 0);
    int64_t end = MIN(marked + PRINTED_CONTEXT + 1, (int64_t)excerpt->lines.count);
    size_t indent = SIZE_MAX;
    for (int64_t i = first; i < end; i++) {
        size_t blanks = strspn(excerpt->lines.items[i], " \t");
        indent = excerpt->lines.items[i][blanks] ? MIN(indent, blanks) : indent;
    }
    for (int64_t i = first; i < end; i++) {
        const char *text = excerpt->lines.items[i];
        text += MIN(indent, strlen(text));
        int tabs = (int)strspn(text, "\t");
        AUTO_FREE char *line =
            must_format("%*s%c %4jd │%s%*s%s", PAGE_INDENT, "", i == marked ? '>' : ' ',
                        excerpt->first_line + i, *text ? " " : "", 4 * tabs, "", text + tabs);
        AUTO_FREE char *shown = text_fit(line, page->width, TEXT_CUT_END);
        page_put(page, i == marked ? PAGE_PLAIN : PAGE_FAINT, shown);
        fputc('\n', page->out);
    }
    if (excerpt->is_newer && excerpt->lines.count)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT,
                       "The file was written after the job began, so this may not be what ran.");
}

static void print_finding(const struct page *page, const struct finding *finding,
                          const struct manifest *manifest, bool is_one_of_several) {
    AUTO_FREE char *source = finding->source.function ? describe_code(&finding->source) : NULL;
    AUTO_FREE char *who =
        describe_processes(&manifest->processes.items[finding->process], finding->processes.count);
    page_paragraph(page, 0, PAGE_ALERT, "%s%s%s%s%s.", finding->title, is_one_of_several ? ", on " : "",
                   is_one_of_several ? who : "", source ? ". Look at " : "", source ?: "");
    print_gain(page, finding);
    LIST_EACH (evidence, &finding->evidence)
        print_evidence(page, evidence, manifest);
    print_excerpt(page, finding);
    page_paragraph(page, PAGE_INDENT, PAGE_STRONG, "%s", finding->advice);
    fputc('\n', page->out);
}

void print_findings(const struct page *page, const struct overview *overview) {
    const struct findings *findings = page->findings;
    for (size_t i = 0; i < findings->list.count && i < MAX_PRINTED; i++)
        print_finding(page, &findings->list.items[i], profile_manifest(overview->typical->profile),
                      overview->processes.count > 1 && !findings->list.items[i].names_processes);
    if (findings->list.count > MAX_PRINTED)
        page_paragraph(page, 0, PAGE_ALERT, "--json has %zu more findings.",
                       findings->list.count - MAX_PRINTED);
    if (findings->skipped && findings->list.count)
        page_paragraph(
            page, 0, PAGE_FAINT,
            "The rules for one process's time looked at %zu of the %zu processes; --rank or --pid chooses "
            "another.",
            findings->inspected, findings->inspected + findings->skipped);
}

bool findings_tell_of(const struct page *page, const char *rule) {
    for (size_t i = 0; page->findings && i < MIN(page->findings->list.count, MAX_PRINTED); i++) {
        const struct finding *finding = &page->findings->list.items[i];
        if (strcmp(finding->rule, rule) == 0)
            return true;
        LIST_EACH (evidence, &finding->evidence)
            if (strcmp(evidence->name, rule) == 0)
                return true;
    }
    return false;
}

static json_t *link_json(const struct timeline_link *link) {
    return link->end_ns ? json_pack("{sI sI sI}", "process", (json_int_t)link->process, "start_ns",
                                    link->start_ns, "end_ns", link->end_ns)
                        : json_null();
}

static json_t *excerpt_json(const struct excerpt *excerpt) {
    if (!excerpt->lines.count)
        return json_null();
    json_t *lines = json_array();
    LIST_EACH (line, &excerpt->lines)
        json_array_append_new(lines, json_text_or_null(*line));
    return json_pack("{sI so sb}", "first_line", excerpt->first_line, "lines", lines, "is_newer",
                     excerpt->is_newer);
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
        json_array_append_new(evidence,
                              json_pack("{ss sI so so so}", "name", item->name, "value", item->value, "text",
                                        json_text_or_null(item->text), "source", code_json(&item->code),
                                        "link", link_json(&item->link)));
    return json_pack(
        "{ss so so so sI sI sf so so so so so so sI sb}", "rule", finding->rule, "title",
        json_text_or_null(finding->title), "ranks", ranks, "steps", steps, "cost_ns", finding->cost_ns,
        "span_ns", finding->span_ns, "cost_share", cost_share(finding), "cost_per_step_ns",
        finding->step_ns ? json_integer(cost_per_step_ns(finding)) : json_null(), "evidence", evidence,
        "source", code_json(&finding->source), "excerpt", excerpt_json(&finding->excerpt), "advice",
        json_text_or_null(finding->advice), "processes", processes, "process", (json_int_t)finding->process,
        "ends_job", finding->ends_job);
}

json_t *findings_json(const struct findings *findings, const struct overview *overview) {
    json_t *list = json_array();
    LIST_EACH (finding, &findings->list)
        json_array_append_new(list, finding_json(finding, profile_manifest(overview->typical->profile)));
    return list;
}
