#include "assist/answer.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <sys/param.h>

#define MARGIN "| "
#define MAX_ID_LENGTH 24
#define MAX_UNKNOWN_NAMED 10

void answer_open(struct answer *answer, const char *model, const char *findings) {
    *answer = (struct answer){model, json_object(), .cited = json_object(), .unknown = json_object()};
    AUTO_FREE char *copy = must_strdup(findings);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *finding = json_loads(line, 0, NULL);
        if (finding)
            json_object_set(answer->findings, json_string_value(json_object_get(finding, "id")), finding);
    }
}

/* Only in brackets, since F16 and F32 are also types. */
void answer_take(struct answer *answer, const char *text, bool was_cut) {
    free(answer->text);
    answer->text = must_strdup(text);
    answer->was_cut = was_cut;
    json_object_clear(answer->cited);
    json_object_clear(answer->unknown);
    bool is_in_brackets = false;
    for (const char *at = text; *at; at++) {
        is_in_brackets = *at == '[' || (is_in_brackets && !strchr("]\n", *at));
        if (!is_in_brackets || *at != 'F' || isalnum((unsigned char)at[-1]) || !isdigit((unsigned char)at[1]))
            continue;
        AUTO_FREE char *id =
            must_format("%.*s", (int)MIN(1 + strspn(at + 1, "0123456789"), MAX_ID_LENGTH), at);
        json_t *finding = json_object_get(answer->findings, id);
        json_object_set(finding ? answer->cited : answer->unknown, id, finding ?: json_null());
    }
}

/* Such as "F7, F9". */
static char *name_unknown(const struct answer *answer) {
    char *names = NULL;
    size_t count = 0;
    for (void *at = json_object_iter(answer->unknown); at && count <= MAX_UNKNOWN_NAMED;
         at = json_object_iter_next(answer->unknown, at)) {
        AUTO_FREE char *earlier = names;
        names = must_format("%s%s%s", earlier ?: "", earlier ? ", " : "",
                            count++ < MAX_UNKNOWN_NAMED ? json_object_iter_key(at) : "…");
    }
    return names;
}

char *answer_objection(const struct answer *answer) {
    AUTO_FREE char *unknown = name_unknown(answer);
    size_t count = json_object_size(answer->findings);
    if (unknown)
        return must_format(
            "The profile has %zu findings, and not %s. Write the answer again with real ones only.", count,
            unknown);
    return count && !json_object_size(answer->cited)
               ? must_strdup(
                     "Write the answer again, and cite the findings that it rests on or departs from, "
                     "as in [F1].")
               : NULL;
}

static json_t *warnings_json(const struct answer *answer) {
    json_t *warnings = json_array();
    AUTO_FREE char *unknown = name_unknown(answer);
    if (unknown)
        json_array_append_new(warnings,
                              json_sprintf("The model cites findings that do not exist: %s.", unknown));
    if (!json_object_size(answer->cited))
        json_array_append_new(warnings, json_string("No finding of gputap's rules backs this text."));
    if (answer->was_cut)
        json_array_append_new(warnings, json_string("The text was cut at the server's limit on tokens."));
    if (answer->was_hurried)
        json_array_append_new(
            warnings, json_string("The model had to conclude at --max-turns, --max-bytes or --timeout."));
    return warnings;
}

/* Every row has the margin, so that none can pass for gputap's own. Code keeps its indentation. */
static void print_quoted(const struct page *page, char *line) {
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    if (text_ends_with(line, "\r"))
        line[strlen(line) - 1] = '\0';
    AUTO_FREE char *shown = text_printable(line);
    const char *rest = shown;
    do {
        const char *end = text_advance(rest, MAX(page->width - (int)strlen(MARGIN), 2));
        const char *space = *end ? memrchr(rest, ' ', end - rest + 1) : NULL;
        bool breaks_at_space = space && space > rest;
        fprintf(page->out, MARGIN "%.*s\n", (int)((breaks_at_space ? space : end) - rest), rest);
        rest = breaks_at_space ? space + 1 : end;
    } while (*rest);
}

static void print_cited(const struct page *page, const char *id, const json_t *finding) {
    const json_t *source = json_object_get(finding, "source");
    const char *file = json_string_value(json_object_get(source, "file"));
    AUTO_FREE char *place =
        file ? must_format(" (%s:%lld)", file, json_integer_value(json_object_get(source, "line"))) : NULL;
    page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "[%s] %s%s", id,
                   json_string_value(json_object_get(finding, "title")), place ?: "");
}

void answer_print(const struct answer *answer, const struct page *page) {
    page_paragraph(page, 0, PAGE_STRONG,
                   "Written by the language model %s. gputap checked only that the findings it cites exist.",
                   answer->model);
    fputc('\n', page->out);
    AUTO_FREE char *text = must_strdup(answer->text);
    for (char *rest = text; rest && *rest;)
        print_quoted(page, strsep(&rest, "\n"));
    fputc('\n', page->out);
    if (json_object_size(answer->cited))
        page_paragraph(page, 0, PAGE_STRONG, "What it cites, as gputap's rules found it:");
    const char *id;
    json_t *finding;
    json_object_foreach(answer->cited, id, finding) print_cited(page, id, finding);
    json_auto_t *warnings = warnings_json(answer);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        page_paragraph(page, 0, PAGE_ALERT, "%s", json_string_value(json_array_get(warnings, i)));
    page_paragraph(page, 0, PAGE_FAINT, "It took %jd turn%s, in which %s was sent.", answer->turns,
                   answer->turns == 1 ? "" : "s", units_bytes(answer->sent_bytes).text);
}

void answer_print_json(const struct answer *answer, FILE *out) {
    json_t *unknown = json_array();
    for (void *at = json_object_iter(answer->unknown); at; at = json_object_iter_next(answer->unknown, at))
        json_array_append_new(unknown, json_string(json_object_iter_key(at)));
    json_auto_t *json =
        json_pack("{so ss sO so so sI sI}", "model", json_text_or_null(answer->model), "model_text",
                  answer->text, "cited", answer->cited, "unknown_citations", unknown, "warnings",
                  warnings_json(answer), "turns", answer->turns, "sent_bytes", answer->sent_bytes);
    json_dumpf(json, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', out);
}

void answer_free(struct answer *answer) {
    json_decref(answer->findings);
    json_decref(answer->cited);
    json_decref(answer->unknown);
    free(answer->text);
}
