#include "import/pickle/snapshot.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define MAX_FUNCTION_BYTES 512
/* The innermost are kept. */
#define MAX_FRAMES 2048

uint32_t snapshot_name(struct snapshot *snapshot, pickle_value value) {
    const char *text = pickle_text(&snapshot->pickle, value);
    if (!text || !*text)
        return 0;
    if (!snapshot->known[value])
        snapshot->known[value] = sink_text(snapshot->sink, text);
    return snapshot->known[value];
}

/* The recorder, the allocator, the dispatcher and the interpreter are in every stack, and tell none apart. */
static bool is_plumbing(const char *function) {
    static const char *const starts[] = {"torch::unwind::",
                                         "torch::CapturedTraceback::",
                                         "torch::cuda::(anonymous",
                                         "c10::",
                                         "at::(anonymous",
                                         "at::detail::",
                                         "at::_ops::",
                                         "Py",
                                         "_Py",
                                         "??"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(function, starts[i]))
            return true;
    return !*function;
}

/* Nothing marks a frame's language, and a C++ one may have a file and line too. */
static bool is_python(const char *file, int64_t line) {
    static const char *const native[] = {".c", ".cc",  ".cpp", ".cxx", ".cu", ".cuh",
                                         ".h", ".hpp", ".hip", ".S",   ".tcc"};
    const char *dot = strrchr(file, '.');
    if (dot && strcmp(dot, ".py") == 0)
        return true;
    for (size_t i = 0; dot && i < COUNT_OF(native); i++)
        if (strcmp(dot, native[i]) == 0)
            return false;
    /* `<invalid>` is a C++ frame without a file; `<stdin>`, a notebook's cell and a script without an ending
     * are Python's. */
    return line > 0 && *file && strcmp(file, "??") != 0 && strcmp(file, "<invalid>") != 0 &&
           !strstr(file, "/c++/");
}

/* Without template arguments and parameters. The parentheses of "(anonymous namespace)" follow no word. */
static uint32_t shorten_function(struct sink *sink, uint32_t function) {
    char text[MAX_FUNCTION_BYTES];
    size_t size = 0;
    int depth = 0;
    for (const char *at = sink_name_text(sink, function); *at && size < sizeof text; at++) {
        if (*at == '(' && !depth && size && !strchr(": ", text[size - 1]))
            break;
        depth += *at == '<';
        if (!depth)
            text[size++] = *at;
        depth -= *at == '>' && depth;
    }
    return size ? sink_name(sink, text, size) : function;
}

static const struct snapshot_frame *find_frame(struct snapshot *snapshot, pickle_value dict) {
    if (pickle_node(&snapshot->pickle, dict).kind != PICKLE_DICT)
        return NULL;
    if (!snapshot->known[dict]) {
        pickle_value values[3];
        pickle_get(&snapshot->pickle, dict, (const char *[]){"name", "filename", "line", NULL}, values);
        uint32_t function = snapshot_name(snapshot, values[0]), file = snapshot_name(snapshot, values[1]);
        int64_t line = pickle_int(&snapshot->pickle, values[2], 0);
        struct snapshot_frame *frame = LIST_APPEND(&snapshot->frames);
        frame->row.function = function;
        if (is_python(sink_name_text(snapshot->sink, file), line))
            frame->row = (struct native_stack_row){
                .kind = NATIVE_FRAME_PYTHON, .function = function, .file = file, .line = (int32_t)line};
        else if (!(frame->is_plumbing = is_plumbing(sink_name_text(snapshot->sink, function))))
            frame->row.function = shorten_function(snapshot->sink, function);
        snapshot->known[dict] = snapshot->frames.count;
    }
    return &snapshot->frames.items[snapshot->known[dict] - 1];
}

/* Of the C++ frames it keeps those that the innermost Python frame called. */
uint32_t snapshot_stack(struct snapshot *snapshot, pickle_value list) {
    struct pickle_items frames = pickle_items(&snapshot->pickle, list, PICKLE_LIST);
    if (!frames.count)
        return 0;
    if (snapshot->known[list])
        return snapshot->known[list] - 1;
    frames.count = MIN(frames.count, MAX_FRAMES);
    size_t inner = 0;
    for (const struct snapshot_frame *frame; inner < frames.count; inner++)
        if ((frame = find_frame(snapshot, frames.items[inner])) && frame->row.kind == NATIVE_FRAME_PYTHON)
            break;
    uint32_t id = 0;
    for (size_t i = frames.count; i-- > 0;) {
        const struct snapshot_frame *frame = find_frame(snapshot, frames.items[i]);
        if (!frame || frame->is_plumbing || (frame->row.kind != NATIVE_FRAME_PYTHON && i > inner))
            continue;
        struct native_stack_row row = frame->row;
        row.parent_id = id;
        id = sink_native_frame(snapshot->sink, row);
    }
    snapshot->known[list] = id + 1;
    return id;
}
