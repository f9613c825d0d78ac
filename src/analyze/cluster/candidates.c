#include "analyze/cluster/candidates.h"

#include <sys/param.h>

/* By how much the best must be likelier than any other. */
#define CLEAR_ODDS 30
/* The ends of wrong pairs must scatter this much more than those of the best, or they tell nothing. */
#define CLEAR_SCATTER 2
#define CLEARLY_NEARER 3

static bool fit_is_better(const struct fit_question *question, const struct fit *fit,
                          const struct fit *other) {
    return fit_doubt(fit) != fit_doubt(other)
               ? fit_doubt(fit) < fit_doubt(other)
               : fit_surprise_ns(question, fit) < fit_surprise_ns(question, other);
}

static bool have_one_offset(const struct fit *left, const struct fit *right) {
    int64_t at_ns = left->shift.drift != 0 ? left->shift.at_ns : right->shift.at_ns;
    return llabs(shift_apply(left->shift, at_ns) - shift_apply(right->shift, at_ns)) <=
           2 * (left->spread_ns + right->spread_ns + MIN_SLACK_NS);
}

void candidates_add(struct candidates *candidates, const struct fit_question *question,
                    const struct fit *fit) {
    struct fit *fits = candidates->fits;
    size_t at = 0;
    while (at < candidates->count && !have_one_offset(&fits[at], fit))
        at++;
    if (at == candidates->count && at < MAX_CANDIDATES)
        candidates->count++;
    else if (!fit_is_better(question, fit, &fits[at = MIN(at, MAX_CANDIDATES - 1)]))
        return;
    for (; at > 0 && fit_is_better(question, fit, &fits[at - 1]); at--)
        fits[at] = fits[at - 1];
    fits[at] = *fit;
}

/* That of all but the best: how much the job's iterations differ. */
static double usual_scatter(const struct candidates *candidates) {
    double sum = 0, pairs = 0;
    for (size_t i = 1; i < candidates->count; i++) {
        sum += fit_scatter(&candidates->fits[i]) * candidates->fits[i].pairs;
        pairs += candidates->fits[i].pairs;
    }
    return sum / pairs;
}

/* How much likelier it is that the pairs are true than that they are of different iterations. The first pair
 * only sets the offset. */
static double odds_of(const struct fit *fit, double usual) {
    double odds = 1, each = MIN(usual / fit_scatter(fit), 1e6);
    for (int i = 1; i < fit->pairs; i++)
        odds *= each;
    return odds;
}

/* Whether it pairs the first with the first, of equally many. */
static bool pairs_in_order(const struct fit_question *question, const struct fit *fit) {
    const struct lane *lane = question->lane, *other = question->reference->lane;
    int64_t head_ns = shift_apply(fit->shift, lane->arrivals->aligned_end_ns);
    return lane->count == other->count && fit->pairs == fit->samples && fit->spread_ns <= SHARP_NS &&
           llabs(head_ns - other->arrivals->aligned_end_ns) <= SHARP_NS;
}

const struct fit *candidates_choose(const struct candidates *candidates,
                                    const struct fit_question *question) {
    const struct fit *best = candidates->fits, *nearest = best, *in_order = NULL;
    if (candidates->count < 2)
        return candidates->count ? best : NULL;
    double usual = usual_scatter(candidates);
    bool repeats_exactly = usual < CLEAR_SCATTER * fit_scatter(best);
    int64_t second_nearest_ns = INT64_MAX;
    for (const struct fit *fit = best; fit < best + candidates->count; fit++) {
        bool is_rival = repeats_exactly ? fit_scatter(fit) < CLEAR_SCATTER * fit_scatter(best)
                                        : CLEAR_ODDS * odds_of(fit, usual) > odds_of(best, usual);
        if (is_rival && pairs_in_order(question, fit))
            in_order = fit;
        if (!is_rival || fit == best)
            continue;
        int64_t surprise_ns = fit_surprise_ns(question, fit), least_ns = fit_surprise_ns(question, nearest);
        second_nearest_ns = MIN(second_nearest_ns, MAX(surprise_ns, least_ns));
        nearest = surprise_ns < least_ns ? fit : nearest;
    }
    return fit_surprise_ns(question, nearest) <= second_nearest_ns / CLEARLY_NEARER ? nearest : in_order;
}
