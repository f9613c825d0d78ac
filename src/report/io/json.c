#include "report/io/view.h"

#define MAX_TARGETS 100

static json_t *name_json(const struct analysis *analysis, uint32_t name) {
    return json_text_or_null(names_text_or_null(&analysis->names, name));
}

static json_t *calls_json(const struct analysis *analysis, const struct syscall_summary_row *row) {
    return json_pack("{so sI sI sI sI sI sI}", "name", name_json(analysis, row->name), "count", row->count,
                     "total_ns", row->total_ns, "max_ns", row->max_ns, "bytes", row->bytes, "failed",
                     row->failed, "unfinished", row->unfinished);
}

static json_t *with_subject(const struct analysis *analysis, const struct syscall_summary_row *row,
                            json_t *json) {
    json_object_set_new(json, "file", name_json(analysis, row->file));
    json_object_set_new(json, "peer", name_json(analysis, row->peer));
    return json;
}

static void add_syscall_keys(json_t *process, const struct analysis *analysis) {
    json_t *top = json_array(), *targets = json_array(), *unfinished = json_array();
    struct row_list by_name = syscalls_by_name(analysis), by_subject = syscalls_by_subject(analysis);
    for (EACH_ROW(const struct syscall_summary_row, row, &by_name))
        json_array_append_new(top, calls_json(analysis, row));
    for (EACH_ROW(const struct syscall_summary_row, row, &by_subject)) {
        if (syscall_subject(analysis, row) && json_array_size(targets) < MAX_TARGETS) {
            json_t *json = with_subject(analysis, row, calls_json(analysis, row));
            json_object_set_new(json, "error", name_json(analysis, row->error));
            json_array_append_new(targets, json);
        }
        if (row->unfinished)
            json_array_append_new(
                unfinished,
                with_subject(analysis, row,
                             json_pack("{so sI sI sI sb}", "name", name_json(analysis, row->name), "threads",
                                       row->unfinished, "tid", (json_int_t)row->unfinished_tid, "duration_ns",
                                       row->unfinished_ns, "began_before",
                                       row->unfinished_began_before != 0)));
    }
    json_object_update_new(process, json_pack("{so so so}", "top_syscalls", top, "syscall_targets", targets,
                                              "unfinished_syscalls", unfinished));
    free(by_name.items);
    free(by_subject.items);
}

static json_t *traffic_json(const struct connection_summary_row *row) {
    return json_pack("{sI sI sI sI}", "sent_bytes", row->sent_bytes, "received_bytes", row->received_bytes,
                     "sent_segments", row->sent_segments, "retransmits", row->retransmits);
}

static void add_net_keys(json_t *process, const struct analysis *analysis) {
    json_t *connections = json_array(), *verbs = json_array(), *tcp = json_null();
    for (EACH_ROW(const struct connection_summary_row, row,
                  &analysis->summary.tables[TABLE_CONNECTION_SUMMARY])) {
        if (row->merged)
            continue;
        json_t *json =
            json_pack("{so so so so so sI sI}", "local", name_json(analysis, row->local), "peer",
                      name_json(analysis, row->peer), "state", name_json(analysis, row->state), "rtt_ns",
                      json_nonzero_or_null(row->rtt_ns), "max_rtt_ns", json_nonzero_or_null(row->max_rtt_ns),
                      "unacked_bytes", row->unacked_bytes, "unread_bytes", row->unread_bytes);
        json_object_update_new(json, traffic_json(row));
        json_array_append_new(connections, json);
    }
    const struct source_info *source = process_find_source(analysis->process, "net");
    if (source && source->state == SOURCE_ON) {
        struct connection_summary_row total = connections_total(analysis);
        tcp = traffic_json(&total);
        json_object_set_new(tcp, "connections", json_integer(total.merged));
    }
    struct row_list calls = verbs_calls(analysis);
    for (EACH_ROW(const struct range_summary_row, row, &calls))
        json_array_append_new(verbs, json_pack("{so sI sI}", "name", name_json(analysis, row->name), "count",
                                               row->count, "total_ns", row->total_ns));
    json_object_update_new(
        process, json_pack("{so so so}", "tcp", tcp, "connections", connections, "top_verbs", verbs));
    free(calls.items);
}

void add_io_keys(json_t *process, const struct analysis *analysis) {
    add_syscall_keys(process, analysis);
    add_net_keys(process, analysis);
}
