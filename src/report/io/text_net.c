/* One process's TCP connections and RDMA verbs calls. */

#include "base/text.h"
#include "report/io/view.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <string.h>
#include <sys/param.h>

#define CONNECTION_ROWS 6
#define VERB_ROWS 6
#define NOTABLE_RETRANSMITS 10
#define NOTABLE_RETRANSMIT_PERCENT 1

void print_connections(const struct page *page, const struct analysis *analysis,
                       const struct source_info *source) {
    static const struct text_column columns[] = {
        {"sent", CELL_NUMBER},        {"received", CELL_NUMBER}, {"round trip", CELL_NUMBER},
        {"retransmits", CELL_NUMBER}, {"unacked", CELL_NUMBER},  {"unread", CELL_NUMBER},
        {"peer", CELL_NAME},          {"local", CELL_EXTRA},     {"state", CELL_EXTRA},
    };
    struct connection_summary_row total = connections_total(analysis);
    bool is_sampled = source->reason && text_starts_with(source->reason, NET_SAMPLED_ONLY);
    AUTO_FREE char *remark = must_format(
        "%s %s: %s sent, %s received, %s %s", units_count(total.merged).text, is_sampled ? "seen" : "in all",
        units_bytes(total.sent_bytes).text, units_bytes(total.received_bytes).text,
        units_count(total.retransmits).text, plural(total.retransmits, "retransmit", "retransmits"));
    page_heading(page, "TCP connections", total.merged ? remark : NULL);
    if (!total.merged && source->state == SOURCE_ON && !source->dropped && analysis->capture_ended)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: the process had no TCP connection of its own%s.",
                       source->reason ? " that was seen" : "");
    else if (!total.merged)
        print_why_empty(page, analysis, "net");
    struct text_table table = TEXT_TABLE(columns);
    const struct names *names = &analysis->names;
    for (EACH_ROW(const struct connection_summary_row, row,
                  &analysis->summary.tables[TABLE_CONNECTION_SUMMARY])) {
        const char *state = names_text_or_null(names, row->state);
        bool is_idle = !(row->sent_bytes | row->received_bytes | row->retransmits | row->unacked_bytes |
                         row->unread_bytes);
        if (table.rows.count < CONNECTION_ROWS && !is_idle)
            TABLE_ADD_ROW(&table, units_bytes(row->sent_bytes).text, units_bytes(row->received_bytes).text,
                          unless_zero(row->rtt_ns, units_duration).text,
                          unless_zero(row->retransmits, units_count).text,
                          unless_zero(row->unacked_bytes, units_bytes).text,
                          unless_zero(row->unread_bytes, units_bytes).text, names_text(names, row->peer),
                          names_text(names, row->local),
                          state && strcmp(state, "established") != 0 ? state : NULL);
    }
    if (total.merged && !table.rows.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "%s idle.", plural(total.merged, "It was", "All were"));
    text_table_print(&table, page);
    if (total.merged && is_sampled)
        page_paragraph(
            page, PAGE_INDENT, PAGE_PLAIN,
            "Brief connections and the last bytes before a close are missing; as root, gputap sees them.");
}

void print_verbs(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"total", CELL_NUMBER}, {"calls", CELL_NUMBER}, {"verb", CELL_TEXT}};
    struct row_list rows = verbs_calls(analysis);
    struct text_table table = TEXT_TABLE(columns);
    if (rows.count)
        page_heading(page, "RDMA verbs calls", NULL);
    for (EACH_ROW(const struct range_summary_row, row, &rows))
        if (table.rows.count < VERB_ROWS)
            TABLE_ADD_ROW(&table, units_duration(row->total_ns).text, units_count(row->count).text,
                          names_text(&analysis->names, row->name));
    text_table_print(&table, page);
    free(rows.items);
}

bool tell_loss(const struct page *page, const struct analysis *analysis, const char *where) {
    for (EACH_ROW(const struct connection_summary_row, row,
                  &analysis->summary.tables[TABLE_CONNECTION_SUMMARY]))
        if (!row->merged && row->retransmits >= NOTABLE_RETRANSMITS &&
            row->retransmits * 100 >= row->sent_segments * NOTABLE_RETRANSMIT_PERCENT) {
            page_paragraph(page, 0, PAGE_ALERT,
                           "The connection to %s%s is losing packets: %s of %s were retransmits.",
                           names_text(&analysis->names, row->peer), where, units_count(row->retransmits).text,
                           units_count(MAX(row->sent_segments, row->retransmits)).text);
            return true;
        }
    return false;
}
