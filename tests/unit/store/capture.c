#include "capture.h"

#include <ftw.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void drop_capture(struct capture *capture) {
    if (capture->spool)
        spool_discard(capture->spool);
    manifest_free(&capture->manifest);
    json_decref(capture->json);
    free(capture->text);
    free(capture->path);
    *capture = (struct capture){.folder = capture->folder};
}

void capture_restart(struct capture *capture, const char *name) {
    drop_capture(capture);
    capture->path = must_format("%s/%s", capture->folder, name);
    capture->spool = spool_create(capture->path, &capture->err);
    if (!capture->spool)
        fail_msg("%s", capture->err.message);
    capture_add_process(capture);
}

int capture_setup(void **state) {
    struct capture *capture = *state = must_calloc(1, sizeof *capture);
    capture->folder = must_strdup(P_tmpdir "/gputap-test-XXXXXX");
    assert_non_null(mkdtemp(capture->folder));
    capture_restart(capture, "profile");
    return 0;
}

int capture_teardown(void **state) {
    struct capture *capture = *state;
    drop_capture(capture);
    int status = nftw(capture->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(capture->folder);
    free(capture);
    return status;
}

struct process_info *capture_add_process(struct capture *capture) {
    static const char *const sources[] = {"kernels", "cuda", "python"};
    size_t index = capture->manifest.processes.count;
    struct process_info *process = LIST_APPEND(&capture->manifest.processes);
    process->pid = MAIN_TID + (int64_t)index;
    process->rank = UNKNOWN_NUMBER;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        *LIST_APPEND(&process->sources) =
            (struct source_info){.name = must_strdup(sources[i]), .state = SOURCE_ON};
    capture->stream = spool_open_stream(capture->spool, index, &capture->err);
    assert_non_null(capture->stream);
    return process;
}

void capture_event(struct capture *capture, const char *name, struct gpu_event_row row) {
    row.name = spool_intern(capture->stream, name);
    spool_add_gpu_event(capture->stream, &row);
}

void capture_kernel(struct capture *capture, const char *name, int64_t start_ns, int64_t end_ns) {
    capture_event(capture, name, (struct gpu_event_row){.start_ns = start_ns, .end_ns = end_ns});
}

void capture_call(struct capture *capture, const char *name, struct api_call_row row) {
    row.name = spool_intern(capture->stream, name);
    spool_add_api_call(capture->stream, &row);
}

uint32_t capture_frame(struct capture *capture, uint32_t parent, const char *function, const char *file,
                       int line) {
    struct python_stack_row row = {
        .id = ++capture->stack_count, .parent_id = parent, .first_line = 1, .line = line};
    row.function = spool_intern_plain(capture->stream, function);
    row.file = spool_intern_plain(capture->stream, file);
    spool_add_python_stack(capture->stream, &row);
    return row.id;
}

void capture_samples(struct capture *capture, uint32_t tid, uint32_t stack, int from_ms, int to_ms,
                     bool running) {
    for (int ms = from_ms; ms < to_ms; ms++)
        spool_add_python_sample(capture->stream, &(struct python_sample_row){ms * MS, MS, tid, stack, running,
                                                                             .on_cpu = running});
}

int capture_finish(struct capture *capture) {
    struct spool *spool = capture->spool;
    capture->spool = NULL;
    return spool_finish(spool, &capture->manifest, &capture->err);
}

static int print_report(struct capture *capture, const char *path, const struct report_options *options) {
    free(capture->text);
    size_t size;
    FILE *out = open_memstream(&capture->text, &size);
    int status = report_print(path, options, out, &capture->err);
    fclose(out);
    return status;
}

const char *capture_text(struct capture *capture, struct report_options options) {
    if ((capture->spool && capture_finish(capture) < 0) || print_report(capture, capture->path, &options) < 0)
        fail_msg("%s", capture->err.message);
    return capture->text;
}

json_t *capture_json(struct capture *capture) {
    json_decref(capture->json);
    capture->json = json_loads(capture_text(capture, (struct report_options){.json = true}), 0, NULL);
    assert_non_null(capture->json);
    return capture->json;
}

const char *capture_refusal(struct capture *capture, const char *path) {
    assert_int_equal(print_report(capture, path, &(struct report_options){.json = true}), -1);
    assert_string_equal(capture->text, "");
    return capture->err.message;
}

json_t *json_at(json_t *json, const char *path) {
    while (*path) {
        size_t length = strcspn(path, "/");
        json = json_is_array(json) ? json_array_get(json, strtoul(path, NULL, 10))
                                   : json_object_getn(json, path, length);
        path += length + (path[length] == '/');
    }
    return json;
}

static bool matches(json_t *actual, json_t *expected) {
    if (json_is_array(expected) && json_is_array(actual)) {
        bool all = json_array_size(actual) == json_array_size(expected);
        for (size_t i = 0; all && i < json_array_size(expected); i++)
            all = matches(json_array_get(actual, i), json_array_get(expected, i));
        return all;
    }
    if (!json_is_object(expected) || !json_is_object(actual))
        return json_equal(actual, expected);
    for (void *at = json_object_iter(expected); at; at = json_object_iter_next(expected, at))
        if (!matches(json_object_get(actual, json_object_iter_key(at)), json_object_iter_value(at)))
            return false;
    return true;
}

void assert_reported(struct capture *capture, const char *path, const char *expected) {
    AUTO_FREE char *quoted = must_strdup(expected);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_auto_t *wanted = json_loads(quoted, JSON_DECODE_ANY, NULL);
    assert_non_null(wanted);
    json_t *actual =
        json_at(json_at(capture->json ? capture->json : capture_json(capture), "processes/0"), path);
    if (!matches(actual, wanted))
        fail_msg("%s is %s, not %s", path, actual ? json_dumps(actual, JSON_ENCODE_ANY) : "missing", quoted);
}

void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text ? text : "(nothing)");
}

uint64_t seeded_random(uint64_t *seed, uint64_t bound) {
    *seed = *seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (*seed >> 24) % bound;
}
