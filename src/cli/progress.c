#include "cli/progress.h"
#include "store/json.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define REDRAW_INTERVAL_NS (100 * MILLISECOND_NS)
#define BAR_CELLS 20
#define LINE_BYTES 512
#define NODE_LINES 12
#define INSTANCE_COLUMNS 32

static bool line_is_drawn;
static int lines_above; /* that are redrawn with it */
static int shown_stage = -1;

static void describe_stage(FILE *out, const struct capture_progress *progress) {
    const char *plural = progress->process_count == 1 ? "" : "es";
    if (progress->stage == CAPTURE_ATTACHING)
        fputs("Attaching", out);
    else if (progress->stage == CAPTURE_DETACHING)
        fputs("Detaching", out);
    else if (progress->stage == CAPTURE_SAVING)
        fputs("Writing the profile", out);
    else if (progress->steps_wanted)
        fprintf(out, "Recording %zu process%s for %s step%s", progress->process_count, plural,
                units_count(progress->steps_wanted).text, progress->steps_wanted == 1 ? "" : "s");
    else if (progress->duration_ns)
        fprintf(out, "Recording %zu process%s for %s", progress->process_count, plural,
                units_duration(progress->duration_ns).text);
    else
        fprintf(out, "Recording %zu process%s until the command ends", progress->process_count, plural);
}

static void describe_counts(FILE *out, const struct capture_progress *progress) {
    static const char *const nouns[SOURCE_ID_COUNT] = {[SOURCE_ID_KERNELS] = "GPU events",
                                                       [SOURCE_ID_CUDA] = "calls",
                                                       [SOURCE_ID_PYTHON] = "samples",
                                                       [SOURCE_ID_STEPS] = "steps",
                                                       [SOURCE_ID_TORCH] = "operators"};
    const char *separator = ": ";
    for (int id = 0; id < SOURCE_ID_COUNT; id++) {
        if (!nouns[id] || !progress->events[id])
            continue;
        fprintf(out, "%s%s %s", separator, units_count(progress->events[id]).text, nouns[id]);
        separator = ", ";
    }
    if (progress->dropped)
        fprintf(out, "%s%s dropped", separator, units_count(progress->dropped).text);
}

static void draw_bar(FILE *out, int64_t done, int64_t all) {
    fputc(' ', out);
    for (int cell = 0; cell < BAR_CELLS; cell++)
        fputs(cell * all < done * BAR_CELLS ? "█" : "░", out);
}

static bool is_due(int stage) {
    static int64_t next_redraw_ns;
    if (stage == shown_stage && clock_now_ns() < next_redraw_ns)
        return false;
    shown_stage = stage;
    next_redraw_ns = clock_now_ns() + REDRAW_INTERVAL_NS;
    return true;
}

/* `width` is 0 for a line that is not redrawn. */
static void put_line(const char *line, int width) {
    AUTO_FREE char *fitted = text_fit(line, width ? width - 1 : LINE_BYTES, TEXT_CUT_END);
    fprintf(stderr, width ? "\r%s\033[K" : "%s\n", fitted);
    line_is_drawn = width != 0;
}

void progress_show(const struct capture_progress *progress) {
    bool is_new_stage = (int)progress->stage != shown_stage;
    if (!is_due((int)progress->stage))
        return;
    /* A command's own output would tear a line that is redrawn. */
    int width = progress->runs_command ? 0 : cli_terminal_width(STDERR_FILENO);
    if (!width && !is_new_stage)
        return;
    char line[LINE_BYTES] = "";
    AUTO_FCLOSE FILE *out = fmemopen(line, sizeof line, "w");
    if (!out)
        return;
    describe_stage(out, progress);
    if (width && progress->stage == CAPTURE_RECORDING && progress->steps_wanted)
        draw_bar(out, progress->steps_done, progress->steps_wanted);
    else if (width && progress->stage == CAPTURE_RECORDING)
        draw_bar(out, progress->elapsed_ns, progress->duration_ns);
    if (width || progress->stage == CAPTURE_SAVING)
        describe_counts(out, progress);
    fflush(out);
    put_line(line, width);
}

void progress_show_import(enum import_stage stage, int64_t done_bytes, int64_t all_bytes) {
    if (!is_due((int)stage))
        return;
    char line[LINE_BYTES] = "";
    AUTO_FCLOSE FILE *out = fmemopen(line, sizeof line, "w");
    if (!out)
        return;
    fputs(stage == IMPORT_READING ? "Reading" : "Analysing", out);
    /* A pipe has no size. */
    if (all_bytes >= done_bytes) {
        draw_bar(out, done_bytes, all_bytes);
        fprintf(out, " %s of", units_percent(done_bytes, all_bytes).text);
    }
    fprintf(out, " %s", units_bytes(MAX(done_bytes, all_bytes)).text);
    fflush(out);
    put_line(line, cli_terminal_width(STDERR_FILENO));
}

static void draw_node(const json_t *node, int name_width, int width) {
    char line[LINE_BYTES] = "";
    AUTO_FCLOSE FILE *out = fmemopen(line, sizeof line - 1, "w");
    if (!out)
        return;
    const char *state = json_text_at(node, "state");
    int64_t all = json_integer_value(json_object_get(node, "all")),
            done = MIN(all, json_integer_value(json_object_get(node, "done")));
    AUTO_FREE char *name = text_fit(json_text_at(node, "instance"), name_width, TEXT_CUT_MIDDLE);
    fprintf(out, "  %s%*s  %-9s", name, name_width - text_width(name), "", state);
    if (*json_text_at(node, "error")) {
        fprintf(out, " %s", json_text_at(node, "error"));
    } else if (all > 0 && all < INT64_MAX / BAR_CELLS && strcmp(state, "done") != 0) {
        draw_bar(out, done, all);
        fprintf(out, " %s", units_percent(done, all).text);
    }
    fflush(out);
    put_line(line, width);
    fputc('\n', stderr);
    lines_above++;
}

/* Where they do not all fit, those that have failed come first, then those that the others wait for. */
static const char *const states_by_interest[] = {
    "failed", "waiting", "attaching", "armed", "recording", "analysing", "uploading", "done", "cancelled"};

static void draw_nodes(const json_t *nodes, int width) {
    size_t count = json_array_size(nodes);
    int name_width = 0;
    for (size_t i = 0; i < count; i++)
        name_width = MAX(name_width,
                         (int)strnlen(json_text_at(json_array_get(nodes, i), "instance"), INSTANCE_COLUMNS));
    for (size_t state = 0; state < COUNT_OF(states_by_interest); state++)
        for (size_t i = 0; i < count && lines_above < NODE_LINES; i++)
            if (count <= NODE_LINES
                    ? state == 0
                    : strcmp(json_text_at(json_array_get(nodes, i), "state"), states_by_interest[state]) == 0)
                draw_node(json_array_get(nodes, i), name_width, width);
}

static void count_nodes(FILE *out, const json_t *nodes) {
    const char *separator = ": ";
    for (size_t state = 0; state < COUNT_OF(states_by_interest); state++) {
        int64_t count = 0;
        for (size_t i = 0; i < json_array_size(nodes); i++)
            count += strcmp(json_text_at(json_array_get(nodes, i), "state"), states_by_interest[state]) == 0;
        if (!count)
            continue;
        fprintf(out, "%s%s %s", separator, units_count(count).text, states_by_interest[state]);
        separator = ", ";
    }
}

void progress_show_nodes(const json_t *capture) {
    static char shown_state[16];
    static bool has_shown_delay;
    const char *state = json_text_at(capture, "state"), *delay = json_text_at(capture, "error");
    const json_t *nodes = json_object_get(capture, "nodes");
    int width = cli_terminal_width(STDERR_FILENO);
    char line[LINE_BYTES] = "";
    AUTO_FCLOSE FILE *out = fmemopen(line, sizeof line - 1, "w");
    if (!out || !*state || (!width && strcmp(state, shown_state) == 0 && (has_shown_delay || !*delay)))
        return;
    has_shown_delay = *delay;
    snprintf(shown_state, sizeof shown_state, "%s", state);
    fprintf(out, "%c%s", toupper((unsigned char)*state), state + 1);
    count_nodes(out, nodes);
    if (*delay)
        fprintf(out, "; %s", delay);
    fflush(out);
    progress_clear();
    if (width)
        draw_nodes(nodes, width);
    put_line(line, width);
}

void progress_clear(void) {
    if (lines_above)
        fprintf(stderr, "\r\033[%dA\033[J", lines_above);
    else if (line_is_drawn)
        fputs("\r\033[K", stderr);
    lines_above = 0;
    line_is_drawn = false;
}
