/* A flame graph as text: the heaviest stacks first. */

#include "assist/tool.h"
#include "base/text.h"
#include "base/units.h"
#include "export/labels.h"
#include "export/stacks.h"
#include "store/rows.h"

#define USUAL_STACKS 15
#define INNERMOST_FRAMES 3
#define MAX_FUNCTION_WIDTH 160

struct merged_stack {
    uint32_t text; /* in the tally's keys */
    int64_t total;
};

struct merger {
    const char *wanted; /* may be NULL */
    bool shows_libraries;
    struct tally stacks;
    int64_t total;
};

static bool holds_text(const struct flame_stack *stack, const char *text) {
    for (const struct code_line *frame = stack->frames; frame < stack->frames + stack->depth; frame++)
        if (strcasestr(frame->function, text) || (frame->file && strcasestr(frame->file, text)))
            return true;
    return false;
}

/* A native frame has a file and no line. */
static bool is_in_library(const struct code_line *frame) {
    return frame->file && (frame->line <= 0 || library_relative_path(frame->file));
}

static void print_frames(FILE *out, const struct flame_stack *stack, bool shows_libraries) {
    bool is_skipping = false;
    for (size_t i = 0; i < stack->depth; i++) {
        struct code_line frame = stack->frames[stack->depth - 1 - i];
        bool was_skipping = is_skipping;
        is_skipping = !shows_libraries && i >= INNERMOST_FRAMES && is_in_library(&frame);
        if (is_skipping) {
            fputs(was_skipping ? "" : "  [library frames]\n", out);
            continue;
        }
        AUTO_FREE char *function = text_fit(frame.function, MAX_FUNCTION_WIDTH, TEXT_CUT_END);
        frame.function = function;
        AUTO_FREE char *label = label_frame(&frame), *shown = text_printable(label);
        fprintf(out, "  %s\n", shown);
    }
}

static void merge_stack(void *context, const struct flame_stack *stack) {
    struct merger *merger = context;
    if (stack->total_ns <= 0)
        return;
    merger->total += stack->total_ns;
    if (merger->wanted && !holds_text(stack, merger->wanted))
        return;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    print_frames(out, stack, merger->shows_libraries);
    fclose(out);
    struct merged_stack *merged = tally_row(&merger->stacks, text, size, sizeof *merged);
    merged->text = merged->text ?: merger->stacks.rows.count;
    merged->total += stack->total_ns;
}

static int heaviest_first(const void *left, const void *right) {
    const struct merged_stack *a = left, *b = right;
    return compare_numbers(b->total, a->total) ?: compare_numbers(a->text, b->text);
}

static void print_merged(FILE *out, struct merger *merger, enum flame_kind kind, size_t limit) {
    struct units_text (*amount)(int64_t) = kind == FLAME_MEMORY ? units_bytes : units_duration;
    struct merged_stack *stacks = merger->stacks.rows.items;
    size_t count = merger->stacks.rows.count;
    rows_sort(stacks, count, sizeof *stacks, heaviest_first);
    fprintf(out, "%zu stacks of kind %s, innermost frame first. Shares are of all %s.\n", count,
            stack_kind_names[kind], amount(merger->total).text);
    int64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        if (i < limit)
            fprintf(out, "%s, %s\n%s", amount(stacks[i].total).text,
                    units_percent(stacks[i].total, merger->total).text,
                    (const char *)intern_key(&merger->stacks.keys, stacks[i].text));
        else
            rest += stacks[i].total;
    if (count > limit)
        fprintf(out, "[%zu lighter stacks have %s. Raise `limit`, or choose by `containing`.]\n",
                count - limit, amount(rest).text);
}

static void merger_free(struct merger *merger) {
    tally_free(&merger->stacks);
}

static int print_stacks(const struct tool_call *call, struct error *err) {
    const char *name = argument_text(call->arguments, "kind");
    struct export_job job = {call->profile, .chooses_stacks = name};
    while (name && strcmp(name, stack_kind_names[job.stacks]) != 0)
        job.stacks++;
    if (tool_one_process(call, &job.range, err) < 0)
        return -1;
    AUTO(merger_free)
    struct merger merger = {.wanted = argument_text(call->arguments, "containing"),
                            .shows_libraries =
                                strcmp(argument_text(call->arguments, "frames") ?: "own", "all") == 0};
    enum flame_kind kind;
    if (stacks_choose(&job, &kind, err) < 0)
        return strstr(err->message, "--stacks")
                   ? error_set(err, "the process has no stacks of kind %s; try %s", name,
                               stack_kind_names[kind])
                   : -1;
    if (flame_scan(call->profile, job.range.first, kind, merge_stack, &merger, err) < 0)
        return -1;
    size_t count = profile_manifest(call->profile)->processes.count;
    if (count > 1)
        fprintf(call->out, "Process %zu of the %zu that `profiles` lists. ", job.range.first, count);
    print_merged(call->out, &merger, kind, argument_integer(call->arguments, "limit", USUAL_STACKS));
    return 0;
}

const struct tool stacks_tool = {
    "stacks",
    "The heaviest call stacks of one process, each frame as function (file:line). Use it to get from a "
    "kernel, an operator or a wait to the user's own line.",
    (const struct field[]){
        PROFILE_FIELD,
        PROCESS_FIELD("The default is the first rank or user of a GPU."),
        {"kind", FIELD_CHOICE,
         "gpu: GPU time by what launched it. python: sampled wall time. host: self time of traced calls. cpu "
         "and off-cpu: native stacks, running and blocked. memory: GPU bytes live at the peak. The default "
         "is the first that was recorded.",
         .choices = stack_kind_names, .choice_count = STACK_KINDS},
        {"containing", FIELD_TEXT, "Only stacks with this in a function or a file, in any case.",
         .most = 256},
        {"frames", FIELD_CHOICE, "own, the default, leaves out the libraries' frames but for the innermost.",
         .choices = (const char *const[]){"own", "all", NULL}},
        {"limit", FIELD_INTEGER, "How many stacks. The default is 15.", .least = 1, .most = 1000},
        OFFSET_FIELD,
        {0}},
    .run = print_stacks,
    .is_apart = true,
};
