/* How the capture went: its sources, and what it cost the job. */

#include "base/cleanup.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* Processes of which the same can be said. */
struct process_group {
    const struct process_info *first;
    size_t processes;
    const struct source_info *source;
    int64_t events, dropped;
    size_t source_place, arrival;
};

static bool continues_number(char next_to, char beyond) {
    return isalnum((unsigned char)next_to) || (next_to == '.' && isdigit((unsigned char)beyond));
}

/* The text with "PID" in place of each mention of the process's own. */
static char *mask_pid(const char *text, const struct process_info *process) {
    text = text ? text : "";
    struct units_text pid = describe_id(process->pid);
    size_t size = strlen(pid.text);
    char *masked = must_calloc(strlen(text) + 1, strlen("PID")), *end = masked;
    for (const char *at = text; *at;) {
        bool is_pid = size && strncmp(at, pid.text, size) == 0 &&
                      (at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '.')) &&
                      (!at[size] || !continues_number(at[size], at[size + 1]));
        if (is_pid) {
            end = stpcpy(end, "PID");
            at += size;
        } else {
            *end++ = *at++;
        }
    }
    return masked;
}

static struct process_group *join_group(struct tally *groups, const char *key,
                                        const struct process_info *process) {
    struct process_group *group = tally_row(groups, key, strlen(key), sizeof *group);
    if (!group->processes++)
        group->first = process;
    return group;
}

static int compare_by_source(const void *left, const void *right) {
    const struct process_group *a = left, *b = right;
    return compare_numbers((int64_t)a->source_place, (int64_t)b->source_place)
               ?: compare_numbers((int64_t)a->arrival, (int64_t)b->arrival);
}

static struct row_list group_sources(const struct manifest *manifest) {
    struct tally groups = {0};
    LIST_EACH (process, &manifest->processes)
        LIST_EACH (source, &process->sources) {
            AUTO_FREE char *reason = mask_pid(source->reason, process);
            AUTO_FREE char *key = must_format("%d%s: %s", source->state, source->name, reason);
            struct process_group *group = join_group(&groups, key, process);
            if (!group->source) {
                group->source = source;
                group->source_place = source - process->sources.items;
                group->arrival = groups.rows.count;
            }
            group->events += source->events;
            group->dropped += source->dropped;
        }
    struct row_list rows = tally_take_rows(&groups);
    rows_sort(rows.items, rows.count, sizeof(struct process_group), compare_by_source);
    return rows;
}

/* `text` is the first member's, and may be NULL. */
static char *describe_shared(const struct process_group *group, const char *text) {
    if (!text)
        return NULL;
    return group->processes > 1 ? mask_pid(text, group->first) : must_strdup(text);
}

static char *describe_members(const struct process_group *group, size_t all) {
    if (all == 1)
        return NULL;
    if (group->processes == 1)
        return describe_process(group->first);
    return must_format("%zu of %zu processes", group->processes, all);
}

void print_sources(const struct page *page, const struct overview *overview) {
    static const struct text_column columns[] = {
        {"source", CELL_TEXT},    {"state", CELL_WORD}, {"events", CELL_NUMBER},
        {"dropped", CELL_NUMBER}, {"in", CELL_TEXT},
    };
    page_heading(page, "Sources", NULL);
    struct row_list groups = group_sources(&overview->manifest);
    if (!groups.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None had started.");
    struct text_table table = TEXT_TABLE(columns);
    for (EACH_ROW(const struct process_group, group, &groups)) {
        bool on = group->source->state == SOURCE_ON;
        AUTO_FREE char *members = describe_members(group, overview->processes.count);
        struct units_text dropped =
            overview->capture_ended ? units_count(group->dropped) : (struct units_text){"unknown"};
        TABLE_ADD_ROW(&table, group->source->name, source_state_name(group->source->state),
                      on || group->events ? units_count(group->events).text : NULL,
                      on || group->dropped ? dropped.text : NULL, members);
        AUTO_FREE char *reason = describe_shared(group, group->source->reason);
        text_table_add_note(&table, reason);
    }
    text_table_print(&table, page);
    free(groups.items);
}

static void print_pauses(const struct page *page, const struct overview *overview) {
    static const struct text_column columns[] = {{"held for", CELL_NUMBER}, {"to", CELL_TEXT}};
    int64_t longest_ns[4] = {0};
    LIST_EACH (process, &overview->manifest.processes) {
        const int64_t pauses_ns[] = {process->load_pause_ns, process->start_pause_ns, process->drain_ns,
                                     process->stop_pause_ns};
        for (size_t i = 0; i < COUNT_OF(pauses_ns); i++)
            longest_ns[i] = MAX(longest_ns[i], pauses_ns[i]);
    }
    static const char *const purposes[] = {"load the probe", "start GPU tracing",
                                           "let the GPU finish the work already queued", "stop GPU tracing"};
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < COUNT_OF(purposes); i++)
        if (longest_ns[i])
            TABLE_ADD_ROW(&table, units_duration(longest_ns[i]).text, purposes[i]);
    text_table_print(&table, page);
}

/* Once for all the processes that share a note. */
static void print_detach_notes(const struct page *page, const struct manifest *manifest) {
    AUTO(tally_free) struct tally groups = {0};
    LIST_EACH (process, &manifest->processes) {
        if (process->detach != DETACH_PENDING && !process->detach_note)
            continue;
        AUTO_FREE char *note = mask_pid(process->detach_note, process);
        AUTO_FREE char *key = must_format("%d%s", process->detach, note);
        join_group(&groups, key, process);
    }
    for (EACH_ROW(const struct process_group, group, &groups.rows)) {
        AUTO_FREE char *names = describe_processes(group->first, group->processes);
        bool pending = group->first->detach == DETACH_PENDING;
        AUTO_FREE char *note = describe_shared(group, group->first->detach_note);
        page_paragraph(page, PAGE_INDENT, pending ? PAGE_ALERT : PAGE_PLAIN, "%s %s%s%s.",
                       pending ? "Detach is pending for" : "For", names, note ? ": " : "", note ? note : "");
    }
}

void print_cost(const struct page *page, const struct overview *overview) {
    size_t counts[DETACH_PENDING + 1] = {0}, all = 0;
    LIST_EACH (process, &overview->manifest.processes) {
        counts[process->detach] += !process->origin_file;
        all += !process->origin_file;
    }
    if (!all)
        return;
    page_heading(page, "Attach and detach",
                 all > 1 && counts[DETACH_NOT_NEEDED] < all ? "the longest over all processes" : NULL);
    print_pauses(page, overview);
    print_detach_notes(page, &overview->manifest);
    if (!overview->capture_ended)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "Not known: " DETACH_UNKNOWN_NOTE ".");
    else if (counts[DETACH_NOT_NEEDED] == all)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "Nothing in the job needed removing.");
    else if (!counts[DETACH_PENDING])
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "Detached cleanly: every hook is gone from the job.");
    else if (counts[DETACH_CLEAN])
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "Detached cleanly from %zu other %s.",
                       counts[DETACH_CLEAN], plural(counts[DETACH_CLEAN], "process", "processes"));
}
