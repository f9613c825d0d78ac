/* The layer `cpu`, and its JSON. */

#include "report/cpu/parts.h"
#include "report/json_parts.h"

#include <sys/param.h>

#define FUNCTION_ROWS 30
#define WAIT_ROWS 20
#define THREAD_ROWS 256

static json_t *line_json(const struct native_node *node) {
    return node ? code_json(&node->code) : json_null();
}

static json_t *name_json(const struct native_node *node) {
    return json_text_or_null(node ? node->code.function : NULL);
}

static json_t *function_json(const struct cpu_function *function) {
    return json_pack("{so so sI sI sI so so sI}", "function", json_text_or_null(function->code.function),
                     "library", json_text_or_null(function->code.file), "self_ns",
                     (json_int_t)function->self_ns, "kernel_ns", (json_int_t)function->kernel_ns, "total_ns",
                     (json_int_t)function->total_ns, "caller", name_json(function->caller), "user_line",
                     line_json(function->user_line), "user_line_ns", (json_int_t)function->user_line_ns);
}

static json_t *wait_json(const struct cpu_wait_place *place) {
    if (!place->blocked_ns)
        return json_null();
    return json_pack("{so so so sI sI sI sI}", "call", name_json(place->call), "caller",
                     name_json(place->caller), "user_line", line_json(place->user_line), "blocked_ns",
                     (json_int_t)place->blocked_ns, "estimated_ns", (json_int_t)place->estimated_ns, "waits",
                     (json_int_t)place->waits, "threads", (json_int_t)place->threads);
}

static json_t *thread_json(const struct cpu_thread *thread) {
    const struct cpu_thread_row *time = &thread->time;
    return json_pack("{sI so sI sI sI sI sI sb so}", "tid", (json_int_t)time->tid, "name",
                     json_text_or_null(thread->name), "watched_ns", (json_int_t)time->watched_ns, "on_cpu_ns",
                     (json_int_t)time->on_cpu_ns, "queued_ns", (json_int_t)time->queued_ns, "blocked_ns",
                     (json_int_t)time->blocked_ns, "switches", (json_int_t)time->switches, "idle",
                     thread->is_idle, "top_wait", wait_json(&thread->usual_wait));
}

static json_t *totals_json(const struct cpu_view *view) {
    if (!view->threads.count)
        return json_null();
    json_t *python = json_object();
    for (uint32_t merge = 0; merge < COUNT_OF(view->python_ns); merge++)
        json_object_set_new(python, labels_text(&python_merge_labels, merge),
                            json_integer(view->python_ns[merge]));
    return json_pack("{sI sI sI sI sI sI sI sI sI sI so}", "threads", (json_int_t)view->threads.count,
                     "span_ns", (json_int_t)view->span_ns, "on_cpu_ns", (json_int_t)view->on_cpu_ns,
                     "queued_ns", (json_int_t)view->queued_ns, "probe_ns", (json_int_t)view->probe_ns,
                     "samples", (json_int_t)view->samples, "sampled_ns", (json_int_t)view->sampled_ns,
                     "kernel_ns", (json_int_t)view->kernel_ns, "cut_ns", (json_int_t)view->cut_ns,
                     "not_unwound_ns", (json_int_t)view->failed_ns, "python_merge_ns", python);
}

static void add_keys(json_t *process, const struct analysis *analysis) {
    AUTO(cpu_view_free) struct cpu_view view;
    cpu_view_build(&view, analysis);
    json_t *functions = json_array(), *threads = json_array(), *waits = json_array();
    for (size_t i = 0; i < MIN(view.functions.count, FUNCTION_ROWS); i++)
        json_array_append_new(functions,
                              function_json((const struct cpu_function *)view.functions.items + i));
    for (size_t i = 0; i < MIN(view.threads.count, THREAD_ROWS); i++)
        json_array_append_new(threads, thread_json(&view.threads.items[i]));
    for (size_t i = 0; i < MIN(view.waits.count, WAIT_ROWS); i++)
        json_array_append_new(waits, wait_json((const struct cpu_wait_place *)view.waits.items + i));
    json_t *libraries = json_array();
    const struct cpu_library *library = view.libraries.items;
    for (size_t i = 0; i < MIN(view.libraries.count, FUNCTION_ROWS); i++)
        json_array_append_new(libraries, json_pack("{so sI}", "library", json_text_or_null(library[i].name),
                                                   "self_ns", (json_int_t)library[i].self_ns));
    json_object_set_new(process, "cpu_time", totals_json(&view));
    json_object_set_new(process, "top_native", functions);
    json_object_set_new(process, "top_libraries", libraries);
    json_object_set_new(process, "cpu_threads", threads);
    json_object_set_new(process, "top_waits", waits);
}

const struct report_layer cpu_layer = {cpu_tell, cpu_print, add_keys};
