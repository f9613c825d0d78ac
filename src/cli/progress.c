#include "cli/progress.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"

#define REDRAW_INTERVAL_NS (100 * MILLISECOND_NS)
#define BAR_CELLS 20

static bool line_is_drawn;

static void describe_stage(FILE *out, const struct capture_progress *progress) {
    const char *plural = progress->process_count == 1 ? "" : "es";
    if (progress->stage == CAPTURE_ATTACHING)
        fputs("Attaching", out);
    else if (progress->stage == CAPTURE_DETACHING)
        fputs("Detaching", out);
    else if (progress->stage == CAPTURE_SAVING)
        fputs("Writing the profile", out);
    else if (progress->duration_ns)
        fprintf(out, "Recording %zu process%s for %s", progress->process_count, plural,
                units_duration(progress->duration_ns).text);
    else
        fprintf(out, "Recording %zu process%s until the command ends", progress->process_count, plural);
}

static void describe_counts(FILE *out, const struct capture_progress *progress) {
    static const char *const nouns[SOURCE_ID_COUNT] = {
        [SOURCE_ID_KERNELS] = "GPU events", [SOURCE_ID_CUDA] = "calls", [SOURCE_ID_PYTHON] = "samples"};
    const char *separator = ": ";
    for (int id = 0; id < SOURCE_ID_COUNT; id++) {
        if (!progress->events[id])
            continue;
        fprintf(out, "%s%s %s", separator, units_count(progress->events[id]).text, nouns[id]);
        separator = ", ";
    }
    if (progress->dropped)
        fprintf(out, "%s%s dropped", separator, units_count(progress->dropped).text);
}

static void draw_bar(FILE *out, const struct capture_progress *progress) {
    fputc(' ', out);
    for (int cell = 0; cell < BAR_CELLS; cell++)
        fputs(cell * progress->duration_ns < progress->elapsed_ns * BAR_CELLS ? "█" : "░", out);
}

void progress_show(const struct capture_progress *progress) {
    static int shown_stage = -1;
    static int64_t next_redraw_ns;
    bool is_new_stage = (int)progress->stage != shown_stage;
    if (!is_new_stage && clock_now_ns() < next_redraw_ns)
        return;
    shown_stage = (int)progress->stage;
    next_redraw_ns = clock_now_ns() + REDRAW_INTERVAL_NS;
    /* A command's own output would tear a line that is redrawn. */
    int width = progress->runs_command ? 0 : cli_terminal_width(STDERR_FILENO);
    if (!width && !is_new_stage)
        return;
    char line[512] = "";
    AUTO_FCLOSE FILE *out = fmemopen(line, sizeof line, "w");
    if (!out)
        return;
    describe_stage(out, progress);
    if (width && progress->stage == CAPTURE_RECORDING)
        draw_bar(out, progress);
    if (width || progress->stage == CAPTURE_SAVING)
        describe_counts(out, progress);
    fflush(out);
    AUTO_FREE char *fitted = text_fit(line, width ? width - 1 : (int)sizeof line, TEXT_CUT_END);
    fprintf(stderr, width ? "\r%s\033[K" : "%s\n", fitted);
    line_is_drawn = width != 0;
}

void progress_clear(void) {
    if (line_is_drawn)
        fputs("\r\033[K", stderr);
    line_is_drawn = false;
}
