/* A tool's work in a child, since a model decides how much there is and may stop wanting it. */

#include "assist/tool.h"
#include "base/clock.h"
#include "base/units.h"
#include "import/import.h"
#include "store/profile_internal.h"

#include <poll.h>
#include <string.h>

#define IMPORT_WORD "import"
#define MAX_MEMORY_BYTES (INT64_C(4) << 30)
#define MAX_OUTPUT_BYTES (32 << 20)
#define WATCH_INTERVAL_MS 3

int task_wait(struct child *child, struct patience patience, struct error *err) {
    for (;;) {
        bool has_ended = child_has_ended(child);
        if (lseek(child->output_fd, 0, SEEK_CUR) > MAX_OUTPUT_BYTES)
            return error_set(err, "the reply is over %s; ask for less", units_bytes(MAX_OUTPUT_BYTES).text);
        if (has_ended)
            return child_outcome(child, err);
        if (poll(&(struct pollfd){.fd = patience.cancel_fd ?: -1}, 1, WATCH_INTERVAL_MS) > 0)
            return error_set(err, "the call was cancelled");
        if (patience.deadline_ns && clock_now_ns() > patience.deadline_ns)
            return error_set(err, "the time ran out");
        if (child_memory_bytes(child) > MAX_MEMORY_BYTES)
            return error_set(err, "this needs over %s of memory; ask for less, or run `gputap import` first",
                             units_bytes(MAX_MEMORY_BYTES).text);
    }
}

void task_copy(int fd, FILE *out) {
    char block[BUFSIZ];
    for (ssize_t got, at = 0; (got = pread(fd, block, sizeof block, at)) > 0; at += got)
        fwrite(block, 1, got, out);
}

/* The child's words are TOOL_TASK, three more, and then the list. */
static int run_child(const char *const head[3], const char *const *list, size_t count, const char *input,
                     struct patience patience, FILE *out, struct error *err) {
    AUTO_FREE const char **words = must_calloc(count + 5, sizeof *words);
    words[0] = TOOL_TASK;
    memcpy(mempcpy(words + 1, head, 3 * sizeof *words), list, count * sizeof *words);
    struct child child;
    if (child_start(&child, words, input, strlen(input), err) < 0)
        return -1;
    int status = task_wait(&child, patience, err);
    if (status == 0)
        task_copy(child.output_fd, out);
    child_close(&child);
    return status;
}

int task_run_tool(const struct tool *tool, const struct tool_call *call, struct error *err) {
    size_t roots = 0;
    while (call->grants->source_roots[roots])
        roots++;
    AUTO_FREE char *arguments = json_dumps(call->arguments, JSON_COMPACT);
    return run_child((const char *[]){tool->name, call->profile->path, call->other ? call->other->path : ""},
                     call->grants->source_roots, roots, arguments, call->patience, call->out, err);
}

int task_run_import(const char *folder, char *const *inputs, size_t count, struct patience patience,
                    FILE *out, struct error *err) {
    return run_child((const char *[]){IMPORT_WORD, folder, ""}, (const char *const *)inputs, count, "",
                     patience, out, err);
}

/* The rest runs in the child. */

static const char *import_folder;

static const char *give_import_folder(struct error *err) {
    (void)err;
    return import_folder;
}

static int import(const char *folder, char *const *inputs, size_t count, struct error *err) {
    import_folder = folder;
    struct import_options options = {give_import_folder, .needs_parquet = true};
    struct profile *profile = import_open(inputs, count, &options, err);
    if (!profile)
        return -1;
    fputs(profile->path, stdout);
    profile_close(profile);
    return 0;
}

int tool_task(char *const *words, size_t count, struct error *err) {
    if (count > 3 && strcmp(words[0], IMPORT_WORD) == 0)
        return import(words[1], words + 3, count - 3, err);
    const struct tool *tool = count >= 3 && count - 3 <= MAX_SOURCE_ROOTS ? tool_find(words[0]) : NULL;
    if (!tool || !tool->is_apart)
        return error_set(err, TOOL_TASK " is only for `gputap mcp` and `gputap explain` to run");
    struct grants grants = {0};
    memcpy(grants.source_roots, words + 3, (count - 3) * sizeof *words);
    json_auto_t *arguments = json_loadf(stdin, 0, NULL);
    struct tool_call call = {arguments, &grants, .out = stdout};
    bool is_ready = fields_check(tool->fields, arguments, err) == 0 &&
                    (call.profile = profile_open(words[1], err)) &&
                    (!*words[2] || (call.other = profile_open(words[2], err)));
    int status = is_ready ? tool->run(&call, err) : -1;
    profile_close(call.profile);
    profile_close(call.other);
    return status;
}
