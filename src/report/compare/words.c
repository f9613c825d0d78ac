#include "base/cleanup.h"
#include "report/compare/account.h"
#include "report/kernel_name.h"
#include "report/wording.h"

#include <math.h>

const struct part_words part_words[PART_COUNT] = {
    [PART_KERNELS] = {"kernels", "kernel time", "GPU work"},
    [PART_COPIES] = {"copies", "copies", "GPU work"},
    [PART_COMMUNICATION] = {"communication", "communication", "GPU work or operators"},
    [PART_OS_DELAY] = {"os_delay", "operating-system delay", "waits for a CPU (`record --with cpu`)"},
    [PART_BETWEEN] = {"between_steps", "between steps", "marked steps that follow one another"},
    [PART_LAUNCH_GAPS] = {"launch_gaps", "launch gaps", "GPU work"},
    [PART_HOST] = {"host", "host time", NULL},
};

void remark_add(remark_list *list, const char *kind, int64_t ns, char *text) {
    struct remark *remark = LIST_APPEND(list);
    remark->kind = kind;
    remark->text = text;
    remark->ns = ns;
}

const char *side_letter(size_t side) {
    return side ? "B" : "A";
}

const char *side_letters(bool a, bool b) {
    return a && b ? "A and B" : a || b ? side_letter(b) : NULL;
}

const char *per_step(const struct comparison *comparison) {
    return comparison->is_whole ? "in all" : "per step";
}

char *why_part_is_unknown(const struct comparison *comparison, enum part part) {
    const struct side *sides = comparison->sides;
    const char *who = side_letters(side_lacks(&sides[0], part), side_lacks(&sides[1], part));
    if (part == PART_BETWEEN && sides[0].subject.is_one_step && sides[1].subject.is_one_step)
        return must_strdup("no part of a single step");
    if (part == PART_OS_DELAY && who && !sides[0].lacks_scheduler && !sides[1].lacks_scheduler)
        return must_format("no launch calls (`record --with cuda`) in %s", who);
    return who ? must_format("no %s in %s", part_words[part].needs, who) : NULL;
}

char *describe_side(const struct comparison *comparison, size_t index) {
    const struct side *side = &comparison->sides[index];
    size_t count = side->members.count, steps = side->sizes.most_of_a_process;
    AUTO_FREE char *who = count > 1 ? must_format("%s processes", units_count((int64_t)count).text)
                                    : describe_process(side_process(side, 0));
    AUTO_FREE char *what =
        comparison->is_whole ? must_strdup("the whole recording")
        : side->subject.is_one_step
            ? must_format("step %zu", side->subject.step)
            : must_format("%s%s %s %s%s", steps * count > side->steps ? "up to " : "",
                          units_count((int64_t)steps).text, side->is_inferred ? "inferred" : "marked",
                          plural((int64_t)steps, "step", "steps"), count > 1 ? " each" : "");
    return must_format("%s, %s: %s", side->subject.name, who, what);
}

char *describe_work(const struct work_name *name) {
    if (name->file)
        return describe_code(
            &(struct code_line){.function = name->text, .file = name->file, .line = name->line});
    return name->kind == WORK_KERNEL ? kernel_name_shorten(name->text)
                                     : must_strdup(operator_shorten(name->text));
}

struct units_text describe_difference(int64_t ns) {
    struct units_text text = {"0"};
    if (ns)
        snprintf(text.text, sizeof text.text, "%c%.24s", ns < 0 ? '-' : '+', units_duration(llabs(ns)).text);
    return text;
}

struct units_text describe_mean(double count) {
    struct units_text text = {""};
    if (count >= 99.95 || (fabs(count - round(count)) < 0.05 && (count == 0 || count > 0.5)))
        return units_count(llround(count));
    if (!isnan(count))
        snprintf(text.text, sizeof text.text, count < 1 ? "%.2g" : "%.1f", count);
    return text;
}

static const char *usual_type(const double type_ns[NUMBER_TYPE_COUNT]) {
    double all_ns = 0;
    for (enum number_type type = 0; type < NUMBER_TYPE_COUNT; type++)
        all_ns += type_ns[type];
    for (enum number_type type = NUMBER_OTHER + 1; type < NUMBER_TYPE_COUNT; type++)
        if (type_ns[type] > all_ns / 2)
            return labels_text(&number_type_labels, type);
    return NULL;
}

const char *side_number_type(const struct side *side) {
    bool replays = side->figures[FIGURE_GRAPH_KERNELS].mean > 0;
    return usual_type(side->kernel_type_ns) ?: replays ? NULL : usual_type(side->operator_type_ns);
}
