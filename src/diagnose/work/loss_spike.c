/* The loss leaps up, or stops being a number. The steps until it is back are lost. */

#include "diagnose/rule.h"

#include <inttypes.h>
#include <math.h>

/* The steps that give the usual loss. */
#define MIN_NEIGHBOURS 5
#define MAX_NEIGHBOURS 24
/* A spike rises by so many standard deviations, this share of the usual loss, and so many times as far as the
 * higher ones of its neighbours do. */
#define MIN_DEVIATIONS 7
#define MIN_RISE 0.25
#define MIN_RISE_OVER_HIGH 3
#define MEDIAN_DEVIATION 0.6745

struct loss {
    double value;
    int64_t step;
    bool is_lost;
};

typedef LIST(struct loss) loss_list;

struct level {
    double usual, least_rise;
};

struct spikes {
    int64_t count, lost_ns, lost_steps;
    const struct loss *worst;
    struct level level; /* before the worst */
    bool lasts;
};

static int compare_values(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Of the sound steps before it, and near the start also of those after. False if they are too few. */
static bool find_level(const loss_list *losses, size_t at, struct level *level) {
    double values[MAX_NEIGHBOURS];
    size_t count = 0;
    for (size_t i = at; i-- && count < MAX_NEIGHBOURS;)
        if (!losses->items[i].is_lost)
            values[count++] = losses->items[i].value;
    for (size_t i = at + 1; i < losses->count && count < 2 * MIN_NEIGHBOURS && i <= at + MAX_NEIGHBOURS; i++)
        if (isfinite(losses->items[i].value) &&
            (count < MIN_NEIGHBOURS || losses->items[i].value < losses->items[at].value / 2))
            values[count++] = losses->items[i].value;
    if (count < MIN_NEIGHBOURS)
        return false;
    rows_sort(values, count, sizeof *values, compare_values);
    double usual = values[count / 2], high = values[count - 1 - (count + 5) / 10];
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - usual);
    rows_sort(values, count, sizeof *values, compare_values);
    double rise = MAX(MIN_DEVIATIONS * values[count / 2] / MEDIAN_DEVIATION, MIN_RISE * fabs(usual));
    *level = (struct level){usual, MAX(rise, MIN_RISE_OVER_HIGH * (high - usual))};
    return level->least_rise > 0;
}

static bool is_worse(const struct loss *loss, const struct loss *worst) {
    return !worst || (isfinite(worst->value) && (!isfinite(loss->value) || loss->value > worst->value));
}

static struct spikes find_spikes(loss_list *losses, const struct step_view *view, struct finding *finding) {
    struct spikes spikes = {0};
    struct level level = {NAN, NAN};
    for (size_t at = 0; at < losses->count; at++) {
        struct loss *loss = &losses->items[at];
        bool goes_on = at && loss[-1].is_lost && loss->value - level.usual > level.least_rise / 2;
        loss->is_lost = goes_on || !isfinite(loss->value);
        if (!at || !loss[-1].is_lost) {
            bool is_known = at && find_level(losses, at, &level);
            level = is_known ? level : (struct level){NAN, NAN};
            /* A loss that falls fast lies far above those that follow it. */
            loss->is_lost |= is_known && loss->value - level.usual > level.least_rise &&
                             loss->value - loss[-1].value > level.least_rise / 4;
            if (loss->is_lost)
                *LIST_APPEND(&finding->steps) = loss->step;
        }
        spikes.lasts = loss->is_lost;
        if (!loss->is_lost)
            continue;
        spikes.lost_steps++;
        spikes.lost_ns += view->steps.items[loss->step].row->duration_ns;
        spikes.level = is_worse(loss, spikes.worst) ? level : spikes.level;
        spikes.worst = is_worse(loss, spikes.worst) ? loss : spikes.worst;
    }
    spikes.count = (int64_t)finding->steps.count;
    return spikes;
}

static void describe(struct finding *finding, const struct spikes *spikes, const struct analysis *analysis) {
    const struct loss *worst = spikes->worst;
    const char *word = loss_word(worst->value);
    finding->cost_ns = spikes->lost_ns;
    finding->title = word ? must_format("The loss is %s in step %" PRId64, word, worst->step)
                          : must_format("The loss leaps from %.4g to %.4g in step %" PRId64,
                                        spikes->level.usual, worst->value, worst->step);
    finding->advice =
        must_strdup(word ? "Check that step's batch for values that are not finite, and for samples with no "
                           "label left. In float16, "
                           "use a `GradScaler` or bfloat16. Clip the gradients, and if the weights are "
                           "spoilt, resume from the last "
                           "checkpoint. `torch.autograd.set_detect_anomaly(True)` finds the operator."
                    : spikes->lost_steps <= spikes->count * 2 && !spikes->lasts
                        ? "It is back at once, which points to the data: look at that step's batch for wrong "
                          "labels or damaged "
                          "samples. `clip_grad_norm_` limits what such a batch does to the weights."
                        : "The weights took harm. Clip the gradients with `clip_grad_norm_`, lower the "
                          "learning rate or lengthen its "
                          "warm-up, and check the batches just before. If it stays high, resume from an "
                          "earlier checkpoint.");
    AUTO_FREE char *before =
        isnan(spikes->level.usual)
            ? NULL
            : must_format("The steps around it have %.4g, and noise would stay under %.4g",
                          spikes->level.usual, spikes->level.usual + spikes->level.least_rise);
    finding_add_evidence(finding, "step", worst->step, NULL, "%s",
                         before ?: "Too few sound steps come before it to give its level");
    const struct step_summary_row *row = analysis->steps.steps.items[worst->step].row;
    finding_link(finding, analysis->process_index, row->start_ns, row->start_ns + row->duration_ns);
    finding_add_evidence(finding, "lost_steps", spikes->lost_steps, NULL,
                         "It was away from that level for %" PRId64 " step%s%s. That time counts as lost",
                         spikes->lost_steps, spikes->lost_steps == 1 ? "" : "s",
                         spikes->lasts ? ", and still is at the end" : "");
    if (spikes->count > 1)
        finding_add_evidence(finding, "spikes", spikes->count, NULL, "It happened %" PRId64 " times",
                             spikes->count);
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    const struct step_view *view = &analysis->steps;
    loss_list losses = {0};
    LIST_EACH (step, &view->steps)
        if (step->row->has_loss)
            *LIST_APPEND(&losses) = (struct loss){step->row->loss, step - view->steps.items, false};
    struct finding finding = {0};
    struct spikes spikes = find_spikes(&losses, view, &finding);
    if (spikes.worst) {
        describe(&finding, &spikes, analysis);
        findings_add(findings, &loss_spike_rule, analysis->process_index, &finding);
    }
    free(losses.items);
}

const struct rule loss_spike_rule = {.name = "loss_spike", .inspect = inspect};
