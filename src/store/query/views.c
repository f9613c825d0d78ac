#include "store/query/catalog.h"

#include "base/cleanup.h"
#include "store/query/meanings.h"
#include "store/query/views.h"

/* A view comes after those that it uses. */
static const struct view views[] = {
    /* clang-format off */
    {"kernels", "One run of a kernel. A link, graph or launch shape that is not known is NULL.",
     NAME_AND_TIMES "device, stream, " LINKS KNOWN("graph_id") KNOWN("graph_node_id")
     KNOWN("grid_x") KNOWN("grid_y") KNOWN("grid_z") KNOWN("block_x") KNOWN("block_y") KNOWN("block_z")
     KNOWN("registers") SHAPED("static_shared_bytes") SHAPED("dynamic_shared_bytes") JSON_ARGS
     " FROM gpu_events e" NAME ARGS " WHERE kind = 'kernel'"},
    {"copies", "One copy or memset on a GPU. A size or link that is not known is NULL.",
     NAME_AND_TIMES "kind, " KNOWN("bytes") "device, stream, " LINKS KNOWN("graph_id") JSON_ARGS
     " FROM gpu_events e" NAME ARGS " WHERE kind <> 'kernel'"},
    {"calls", "One call into the runtime or driver of a GPU. A size, address or link that it lacks is NULL.",
     NAME_AND_TIMES "kind, tid, " LINKS KNOWN("bytes") KNOWN("address") "result, " JSON_ARGS
     " FROM api_calls e" NAME ARGS},
    {"operators", "One call of an operator on the host. A link that is not known is NULL.",
     NAME_AND_TIMES "tid, " KNOWN("external_id") JSON_ARGS
     " FROM spans e" NAME ARGS " WHERE kind = 'operator'"},
    {"python_frames", "One Python frame on top of a stack. parent_id is NULL for the outermost.",
     "SELECT e.process, e.id AS stack_id, " KNOWN("parent_id") "n.text AS function, f.text AS file, "
     KNOWN("first_line") "nullif(line, 0) AS line"
     " FROM python_stacks e" TEXT_OF("names", "n", "function_id") TEXT_OF("names", "f", "file_id")},
    {"python_calls", "One traced call of a Python function or a module. file and line are NULL if it has none.",
     NAME_AND_TIMES "kind, tid, f.function, f.file, f.line, " JSON_ARGS
     " FROM spans e" NAME ARGS FRAME " WHERE kind IN ('python', 'module')"},
    {"samples", "One sample of a Python thread, with its innermost frame, which is NULL if it had none.",
     "SELECT e.process, time_ns, weight_ns, tid, f.function, f.file, f.line, f.stack_id, "
     "holds_gil <> 0 AS holds_gil, on_cpu <> 0 AS on_cpu, in_gc <> 0 AS in_gc, wait, queued_ns "
"FROM python_samples e" FRAME},
    {"annotations", "One range that the program named. On a GPU tid is NULL, and on the host device and stream.",
     NAME_AND_TIMES "kind, CASE WHEN kind <> 'gpu_annotation' THEN tid END AS tid, "
     "CASE WHEN kind = 'gpu_annotation' THEN device END AS device, "
     "CASE WHEN kind = 'gpu_annotation' THEN tid END AS stream, " KNOWN("external_id") JSON_ARGS
     " FROM spans e" NAME ARGS " WHERE kind IN ('annotation', 'step', 'gpu_annotation')"},
    {"named_spans", "One span of any kind, with its texts. A category or link that it lacks is NULL.",
     NAME_AND_TIMES "kind, c.text AS category, tid, " LINKS JSON_ARGS " FROM spans e" NAME CATEGORY ARGS},
    {"counter_values", "One value of one series of a counter. A series or category without a name is NULL.",
     "SELECT e.process, n.text AS name, s.text AS series, time_ns, value, c.text AS category, tid"
     " FROM counters e" NAME CATEGORY TEXT_OF("names", "s", "series_id")},
    {"thread_names", "One thread. Its name is NULL if it has none, and the ids in the file unless it was imported.",
     "SELECT e.process, tid, n.text AS name, p.text AS file_pid, t.text AS file_tid, o.text AS process_name"
     " FROM threads e" NAME TEXT_OF("names", "p", "file_pid_id") TEXT_OF("names", "t", "file_tid_id")
     TEXT_OF("names", "o", "process_name_id")},
    {"gpu_time", "One device that ran anything, with its time by class. No column is NULL.",
     "SELECT process, device, start_ns, end_ns - start_ns - unrecorded_ns AS span_ns, busy_ns, "
     "span_ns - busy_ns AS idle_ns, "
     "compute_ns, comm_ns, memory_ns, exposed_comm_ns, exposed_memory_ns, overlap_ns FROM device_summary"},
    /* clang-format on */
    {0},
};

static const struct view *const view_lists[] = {views,        cpu_views,     io_views,
                                                memory_views, metrics_views, flops_views};

static void print_view(FILE *out, const struct view *view) {
    fprintf(out, "CREATE VIEW \"%s\" AS %s; COMMENT ON VIEW \"%s\" IS $$%s$$;", view->name, view->sql,
            view->name, view->meaning);
}

int views_create(const struct catalog *catalog, duckdb_connection connection, struct error *err) {
    AUTO_FREE char *script = NULL;
    size_t size;
    FILE *out = open_memstream(&script, &size);
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const char *name = catalog->relations.items[i].table.name;
        AUTO_FREE char *sql = must_format("FROM " SCAN_FUNCTION "(%zu)", i);
        print_view(out, &(struct view){name, table_meaning(name), sql});
    }
    for (size_t i = 0; i < COUNT_OF(view_lists); i++)
        for (const struct view *view = view_lists[i]; view->name; view++)
            print_view(out, view);
    fclose(out);
    return database_run(connection, script, err);
}
