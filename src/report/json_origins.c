/* Where GPU work comes from, and why the GPU was idle. */

#include "report/json_parts.h"

#include <sys/param.h>

#define MAX_RANGES 100
#define MAX_ACTIVITIES 50
#define MAX_STREAMS 256

json_t *code_json(const struct code_line *code) {
    if (!code->function)
        return json_null();
    return json_pack("{ss ss si}", "function", code->function, "file", code->file, "line", code->line);
}

json_t *kernel_origins_json(const struct analysis *analysis, const struct kernel *kernel) {
    json_t *origins = json_array();
    struct row_list rows = origins_of_kernel(&analysis->summary, kernel->times->name);
    for (EACH_ROW(const struct kernel_origin_row, row, &rows)) {
        struct origin origin = origin_describe(&row->origin, &analysis->names, &analysis->stacks);
        json_array_append_new(
            origins, json_pack("{so ss? ss? ss? ss? ss? sI sI}", "python", code_json(&origin.code), "module",
                               origin.module, "annotation", origin.annotation, "outer_operator",
                               origin.outer_operator, "operator", origin.operator_name, "call", origin.call,
                               "count", row->count, "total_ns", row->total_ns));
    }
    return origins;
}

static json_t *times_json(const struct range_summary_row *times) {
    return json_pack("{sI sI sI sI sI sI}", "count", times->count, "total_ns", times->total_ns, "self_ns",
                     times->self_ns, "gpu_events", times->gpu_events, "gpu_total_ns", times->gpu_total_ns,
                     "gpu_self_ns", times->gpu_self_ns);
}

static json_t *ranges_json(const struct analysis *analysis, enum range_kind kind) {
    json_t *ranges = json_array();
    const struct row_list *rows = &analysis->origins.ranges[kind];
    for (size_t i = 0; i < MIN(rows->count, MAX_RANGES); i++) {
        const struct range *range = (const struct range *)rows->items + i;
        json_t *json = kind == RANGE_PYTHON
                           ? json_pack("{ss ss si}", "function", range->name, "file",
                                       range->code.file ? range->code.file : "", "line", range->code.line)
                           : json_pack("{ss}", "name", range->name);
        json_object_update_new(json, times_json(range->times));
        json_array_append_new(ranges, json);
    }
    return ranges;
}

json_t *traced_python_json(const struct analysis *analysis) {
    return ranges_json(analysis, RANGE_PYTHON);
}

json_t *activity_json(const struct activity *activity) {
    return json_pack("{so ss? ss? ss?}", "python", code_json(&activity->code), "annotation",
                     activity->annotation, "operator", activity->operator_name, "call", activity->call);
}

static json_t *causes_json(const struct cause_times *times) {
    json_t *causes = json_object();
    for (uint32_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        json_object_set_new(causes, labels_text(&gap_cause_labels, cause),
                            json_pack("{sI sI sI}", "count", times->count[cause], "total_ns",
                                      times->total_ns[cause], "max_ns", times->max_ns[cause]));
    return causes;
}

static json_t *lanes_json(const struct row_list *lanes, bool of_streams) {
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(lanes->count, MAX_STREAMS); i++) {
        const struct lane_causes *lane = (const struct lane_causes *)lanes->items + i;
        json_array_append_new(rows, json_pack("{sI so* so}", "device", (json_int_t)lane->device, "stream",
                                              of_streams ? json_integer(lane->stream) : NULL, "causes",
                                              causes_json(&lane->times)));
    }
    return rows;
}

static json_t *late_json(const struct row_list *late) {
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(late->count, MAX_ACTIVITIES); i++) {
        const struct late_activity *row = (const struct late_activity *)late->items + i;
        json_t *json = activity_json(&row->activity);
        json_object_set_new(json, "idle_ns", json_integer(row->idle_ns));
        json_array_append_new(rows, json);
    }
    return rows;
}

void add_origin_keys(json_t *process, const struct analysis *analysis) {
    const struct cause_view *causes = &analysis->causes;
    json_object_set_new(process, "idle_by_cause", causes_json(&causes->total));
    json_object_set_new(process, "idle_by_device", lanes_json(&causes->devices, false));
    json_object_set_new(process, "idle_by_stream", lanes_json(&causes->streams, true));
    json_object_set_new(process, "idle_by_host_activity", late_json(&causes->late));
    json_object_set_new(process, "top_operators", ranges_json(analysis, RANGE_OPERATOR));
    json_object_set_new(process, "top_modules", ranges_json(analysis, RANGE_MODULE));
    json_object_set_new(process, "top_module_classes", ranges_json(analysis, RANGE_MODULE_CLASS));
    json_object_set_new(process, "top_annotations", ranges_json(analysis, RANGE_ANNOTATION));
    json_object_set_new(process, "top_other_ranges", ranges_json(analysis, RANGE_OTHER));
}
