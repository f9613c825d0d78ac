/* What makes two sides less alike than their jobs are. */

#include "base/cleanup.h"
#include "report/compare/account.h"
#include "report/wording.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_WORDS 16
#define MORE_TRACED 2
#define OTHER_MIX 0.1 /* of all steps */

/* Distinct, and in order. */
struct words {
    const char *items[MAX_WORDS];
    size_t count;
};

static void add_word(struct words *words, const char *word) {
    size_t at = 0;
    while (word && at < words->count && strcmp(words->items[at], word) < 0)
        at++;
    if (!word || words->count == MAX_WORDS || (at < words->count && strcmp(words->items[at], word) == 0))
        return;
    memmove(words->items + at + 1, words->items + at, (words->count++ - at) * sizeof *words->items);
    words->items[at] = word;
}

static void list_cards(struct words *words, const struct process_info *process) {
    LIST_EACH (device, &process->devices)
        add_word(words, device->name);
}

static void list_recorders(struct words *words, const struct process_info *process) {
    add_word(words, process->origin_format ?: "gputap");
}

static void list_sources(struct words *words, const struct process_info *process) {
    LIST_EACH (source, &process->sources)
        if (source->state == SOURCE_ON)
            add_word(words, source->name);
}

static void list_dropping(struct words *words, const struct process_info *process) {
    LIST_EACH (source, &process->sources)
        if (source->dropped > 0)
            add_word(words, source->name);
}

static char *list_of(const struct side *side, void (*list)(struct words *, const struct process_info *)) {
    struct words words = {0};
    for (size_t member = 0; member < side->members.count; member++)
        list(&words, side_process(side, member));
    return join_texts(words.items, words.count, ", ");
}

static void tell_setups(const struct side sides[2], remark_list *cautions) {
    static const struct {
        const char *kind, *meaning;
        void (*list)(struct words *, const struct process_info *);
    } setups[] = {
        {"cards", "Kernel times then compare the cards too.", list_cards},
        {"recorders", "Each profiler slows a job in its own way.", list_recorders},
        {"sources", "Each source slows the host a little, so record both alike.", list_sources},
    };
    for (size_t i = 0; i < COUNT_OF(setups); i++) {
        AUTO_FREE char *a = list_of(&sides[0], setups[i].list), *b = list_of(&sides[1], setups[i].list);
        if (strcmp(a, b) != 0)
            remark_add(cautions, setups[i].kind, 0,
                       must_format("The %s %s: A has %s, and B has %s. %s", setups[i].kind,
                                   *a && *b ? "differ" : "may differ", *a ? a : "none that is known",
                                   *b ? b : "none that is known", setups[i].meaning));
    }
}

static void tell_overhead(const struct comparison *comparison, remark_list *cautions) {
    const struct side *sides = comparison->sides;
    double events[] = {sides[0].figures[FIGURE_TRACED_EVENTS].mean,
                       sides[1].figures[FIGURE_TRACED_EVENTS].mean};
    size_t more = events[1] > events[0];
    if (events[more] > MORE_TRACED * MAX(events[!more], 1))
        remark_add(
            cautions, "tracing_overhead", 0,
            must_format(
                "%s has %s traced events %s against %s. Each costs the host time, so tracing slowed %s more.",
                side_letter(more), describe_mean(events[more]).text, per_step(comparison),
                describe_mean(events[!more]).text, side_letter(more)));
}

static void tell_steps(const struct comparison *comparison, remark_list *cautions) {
    const struct side *sides = comparison->sides;
    if (sides[0].members.count != sides[1].members.count)
        remark_add(cautions, "processes", 0,
                   must_format("The numbers of processes differ: %zu in A and %zu in B. Times are those of "
                               "one process, and not the job's throughput.",
                               sides[0].members.count, sides[1].members.count));
    if (sides[0].is_inferred != sides[1].is_inferred)
        remark_add(
            cautions, "steps", 0,
            must_format(
                "%s's steps are inferred from its kernels, and may not span what the other's marks do.",
                side_letter(sides[1].is_inferred)));
    if (sides[0].steps_of_kind[STEP_KIND_UNKNOWN] || sides[1].steps_of_kind[STEP_KIND_UNKNOWN])
        return;
    for (enum step_kind kind = STEP_KIND_UNKNOWN + 1; kind < STEP_KIND_COUNT; kind++) {
        int64_t own[] = {(int64_t)sides[0].steps_of_kind[kind], (int64_t)sides[1].steps_of_kind[kind]};
        if (fabs((double)own[0] / (double)sides[0].steps - (double)own[1] / (double)sides[1].steps) <
            OTHER_MIX)
            continue;
        remark_add(
            cautions, "step_kinds", 0,
            must_format(
                "The steps are not alike: %s of A's are %s, and %s of B's. `--kind` compares one kind.",
                units_percent(own[0], (int64_t)sides[0].steps).text, step_kind_names[kind],
                units_percent(own[1], (int64_t)sides[1].steps).text));
        return;
    }
}

static void tell_side(const struct side *side, const char *letter, remark_list *cautions) {
    AUTO_FREE char *dropping = list_of(side, list_dropping);
    if (*dropping)
        remark_add(
            cautions, "dropped", 0,
            must_format("%s lost events of %s, so some of its figures are too low.", letter, dropping));
    if (side->is_partial)
        remark_add(cautions, "partial", 0,
                   must_format("%s is a partial step: the recording does not cover all of it.", letter));
    if (side->is_gpu_behind)
        remark_add(cautions, "gpu_behind", 0,
                   must_format("%s's GPU runs behind its host, so the time is that of the GPU, which is "
                               "longer than the marks.",
                               letter));
    if (side->members_read < side->members.count)
        remark_add(cautions, "sampled", 0,
                   must_format("Of %s's %s processes, all give the step's time and its parts on the GPU, and "
                               "%zu give the rest.",
                               letter, units_count((int64_t)side->members.count).text, side->members_read));
}

void find_cautions(const struct comparison *comparison, remark_list *cautions) {
    tell_setups(comparison->sides, cautions);
    tell_overhead(comparison, cautions);
    tell_steps(comparison, cautions);
    for (size_t side = 0; side < 2; side++)
        tell_side(&comparison->sides[side], side_letter(side), cautions);
}
