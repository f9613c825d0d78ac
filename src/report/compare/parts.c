/* Says which part of the step grew, and what grew most within it. */

#include "base/cleanup.h"
#include "report/compare/growth.h"
#include "report/wording.h"
#include "store/summary/families.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_SAMPLES 10

/* NULL if none grew. A name that the faster side lacks may only have replaced another, so it counts only if
 * its kind grew as a whole. */
static const struct pairing *most_grown(const struct inquiry *inquiry, enum work_kind kind,
                                        enum gpu_class class, bool on_gpu) {
    const struct pairing *best[2] = {0}; /* of all, and of those on both sides */
    int64_t most_ns[2] = {0}, net_ns = 0;
    for (EACH_ROW(const struct pairing, row, &inquiry->comparison->pairings.rows)) {
        if (row->name.kind != kind || row->name.class != class || pairing_only_surrounds(row) ||
            (kind == WORK_KERNEL_FAMILY && row->name.value == FAMILY_COLLECTIVE))
            continue;
        const struct change *time = time_of(row, on_gpu);
        int64_t ns = growth_of(inquiry, time);
        net_ns += (inquiry->slow ? 1 : -1) * change_difference(time);
        for (size_t i = 0; i < 1u + (time->ns[inquiry->fast] > 0); i++) {
            best[i] = ns > most_ns[i] ? row : best[i];
            most_ns[i] = MAX(ns, most_ns[i]);
        }
    }
    return best[2 * net_ns < most_ns[0]];
}

/* A sentence to follow another, or an empty text. */
static char *tell_most_grown(const struct inquiry *inquiry, const char *noun, enum work_kind kind,
                             enum gpu_class class, bool on_gpu) {
    const struct pairing *row = most_grown(inquiry, kind, class, on_gpu);
    if (!row)
        return must_strdup("");
    AUTO_FREE char *name = describe_work(&row->name);
    const int64_t *ns = time_of(row, on_gpu)->ns;
    bool has_counts = kind != WORK_PYTHON_SAMPLE && !isnan(row->counts[0] + row->counts[1]);
    struct units_text own = describe_mean(row->counts[inquiry->slow]),
                      other = describe_mean(row->counts[inquiry->fast]);
    AUTO_FREE char *counts = !has_counts ? NULL
                             : strcmp(own.text, other.text) == 0
                                 ? must_strdup(", for the same count")
                                 : must_format(", and its count is %s against %s", own.text, other.text);
    return must_format(" The %s that grew most is %s: %s against %s%s.", noun, name,
                       units_duration(ns[inquiry->slow]).text, units_duration(ns[inquiry->fast]).text,
                       counts ?: "");
}

static char *detail_kernels(const struct inquiry *inquiry) {
    AUTO_FREE char *family = tell_most_grown(inquiry, "family", WORK_KERNEL_FAMILY, 0, true);
    AUTO_FREE char *kernel = tell_most_grown(inquiry, "kernel", WORK_KERNEL, GPU_CLASS_COMPUTE, true);
    return must_format("%s%s", family, kernel);
}

static char *detail_copies(const struct inquiry *inquiry) {
    AUTO_FREE char *copy = tell_most_grown(inquiry, "kind", WORK_KERNEL, GPU_CLASS_MEMCPY, true);
    double bytes = figure_of(inquiry, inquiry->slow, FIGURE_COPY_BYTES),
           other = figure_of(inquiry, inquiry->fast, FIGURE_COPY_BYTES);
    return bytes > 0 ? must_format(" It copies %s against %s.%s", units_bytes(llround(bytes)).text,
                                   units_bytes(llround(other)).text, copy)
                     : must_strdup(copy);
}

/* How far the process with most kernel time lies above the median one. */
static double lead_of(const struct side *side) {
    return side->members.items[side->members.count - 1].kernel_ns -
           side->members.items[(side->members.count - 1) / 2].kernel_ns;
}

static char *detail_communication(const struct inquiry *inquiry) {
    const struct side *slow = &inquiry->comparison->sides[inquiry->slow];
    double all_ns = figure_of(inquiry, inquiry->slow, FIGURE_ALL_COMM),
           other_ns = figure_of(inquiry, inquiry->fast, FIGURE_ALL_COMM);
    if (2 * (lead_of(slow) - lead_of(&inquiry->comparison->sides[inquiry->fast])) >=
        (double)part_growth(inquiry, PART_COMMUNICATION)) {
        AUTO_FREE char *who = describe_process(side_process(slow, slow->members.count - 1));
        return must_format(
            " That may be a wait for %s, whose kernels take %s longer than the median process's.", who,
            describe_ns(lead_of(slow)).text);
    }
    if (!(all_ns > 0))
        return must_strdup("");
    return must_format(" Hidden or not, it communicates for %s against %s%s.", describe_ns(all_ns).text,
                       describe_ns(other_ns).text,
                       is_about_same(all_ns, other_ns) ? ", so it overlaps less of that with kernels" : "");
}

/* Per step. */
static double idle_at(const struct inquiry *inquiry, size_t index, const struct code_line *code) {
    const struct side *side = &inquiry->comparison->sides[index];
    double shares = 0;
    LIST_EACH (line, &side->idle_lines)
        if (line->code.line == code->line && strcmp(line->code.function, code->function) == 0 &&
            strcmp(basename(line->code.file), basename(code->file)) == 0)
            shares += line->share;
    return shares / (double)side->members_read *
           (figure_of(inquiry, index, FIGURE_REST) + figure_of(inquiry, index, FIGURE_BETWEEN));
}

/* The times of operators and functions hold their waits for a busy GPU too, and these do not. */
static char *tell_idle_line(const struct inquiry *inquiry, enum part part) {
    const struct code_line *best = NULL;
    double most_ns = (double)part_growth(inquiry, part) / 4;
    LIST_EACH (line, &inquiry->comparison->sides[inquiry->slow].idle_lines) {
        if (line->samples < LEAST_SAMPLES)
            continue;
        double ns =
            idle_at(inquiry, inquiry->slow, &line->code) - idle_at(inquiry, inquiry->fast, &line->code);
        best = ns > most_ns ? &line->code : best;
        most_ns = fmax(ns, most_ns);
    }
    /* The lines are of both idle parts together. */
    if (!best || part != most_grown_idle_part(inquiry))
        return must_strdup("");
    AUTO_FREE char *code = describe_code(best);
    return must_format(" With the GPU idle, Python is at %s for about %s against %s.", code,
                       describe_ns(idle_at(inquiry, inquiry->slow, best)).text,
                       describe_ns(idle_at(inquiry, inquiry->fast, best)).text);
}

static bool has_idle_lines(const struct comparison *comparison) {
    return comparison->rest == PART_LAUNCH_GAPS && comparison->sides[0].idle_lines.count &&
           comparison->sides[1].idle_lines.count;
}

static char *detail_between(const struct inquiry *inquiry) {
    return has_idle_lines(inquiry->comparison) ? tell_idle_line(inquiry, PART_BETWEEN) : NULL;
}

static char *detail_host(const struct inquiry *inquiry) {
    static const struct {
        enum work_kind kind;
        const char *noun;
    } places[] = {{WORK_STAGE, "stage"},          {WORK_OPERATOR, "operator"},
                  {WORK_PYTHON_CALL, "function"}, {WORK_PYTHON_SAMPLE, "sampled function"},
                  {WORK_ANNOTATION, "range"},     {WORK_CUDA_CALL, "call"}};
    double kernels = kernels_of(inquiry, inquiry->slow), other = kernels_of(inquiry, inquiry->fast);
    char *text = other > 0 && kernels > ABOUT_SAME * other
                     ? must_format(" It runs %s kernels against %s.", describe_mean(kernels).text,
                                   describe_mean(other).text)
                     : must_strdup("");
    if (has_idle_lines(inquiry->comparison)) {
        AUTO_FREE char *before = text, *line = tell_idle_line(inquiry, PART_LAUNCH_GAPS),
                       *stage = tell_most_grown(inquiry, "stage", WORK_STAGE, 0, false);
        return must_format("%s%s%s", before, line, stage);
    }
    for (size_t i = 0, told = 0; i < COUNT_OF(places) && told < 2; i++) {
        AUTO_FREE char *before = text,
                       *more = tell_most_grown(inquiry, places[i].noun, places[i].kind, 0, false);
        text = must_format("%s%s", before, more);
        told += *more != '\0';
    }
    return text;
}

void tell_parts(struct inquiry *inquiry) {
    static const struct {
        const char *how;
        char *(*detail)(const struct inquiry *inquiry);
    } parts[PART_COUNT] = {
        [PART_KERNELS] = {"in kernels", detail_kernels},
        [PART_COPIES] = {"in copies that no kernel hides", detail_copies},
        [PART_COMMUNICATION] = {"in communication that no other work hides", detail_communication},
        [PART_OS_DELAY] = {"waiting for a CPU, as other threads or a cgroup's quota keep it from running",
                           NULL},
        [PART_BETWEEN] = {"between one step's work and the next one's", detail_between},
        [PART_LAUNCH_GAPS] = {"with its GPU idle", detail_host},
        [PART_HOST] = {"on the host", detail_host},
    };
    for (enum part part = 0; part < PART_COUNT; part++) {
        int64_t ns = part_growth(inquiry, part);
        if (!ns || inquiry->is_explained[part])
            continue;
        AUTO_FREE char *detail = parts[part].detail ? parts[part].detail(inquiry) : NULL;
        remark_add(inquiry->reasons, part_words[part].key, ns,
                   must_format("%s spends %s more %s.%s", inquiry->slower, units_duration(ns).text,
                               parts[part].how, detail ?: ""));
    }
}
