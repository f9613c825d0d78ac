/* Why the slower side is slower. A reason needs both its evidence and a part of the step that grew. */

#include "base/cleanup.h"
#include "report/compare/growth.h"
#include "report/wording.h"
#include "store/summary/families.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Work that comes this many times as often, in calls this much shorter, was split up. */
#define SPLIT_CALLS 1.9
#define SPLIT_LENGTH 0.8
/* Where the arithmetic is known to be the same, fewer extra calls tell. */
#define SPLIT_CALLS_OF_SAME_WORK 1.4
#define LEAST_OWN_WORK 0.05  /* of a step */
#define LARGE_DIFFERENCE 0.1 /* of a step */
#define MORE_REPLAYED 0.3    /* of all kernels */

/* 0 if unknown. */
static double flops_of(const struct inquiry *inquiry, size_t side) {
    return inquiry->comparison->sides[side].lacks_flops ? 0 : figure_of(inquiry, side, FIGURE_FLOPS);
}

static void give(struct inquiry *inquiry, const char *kind, enum part part, int64_t ns, char *text) {
    inquiry->is_explained[part] |= 2 * ns >= part_growth(inquiry, part);
    remark_add(inquiry->reasons, kind, ns, text);
}

/* The engine's own count of its batch. This holds even where the steps take equally long. */
static void tell_items(struct inquiry *inquiry) {
    const struct comparison *comparison = inquiry->comparison;
    double items[] = {figure_of(inquiry, 0, FIGURE_ITEMS), figure_of(inquiry, 1, FIGURE_ITEMS)};
    if (comparison->sides[0].lacks_items || comparison->sides[1].lacks_items ||
        is_about_same(items[0], items[1]))
        return;
    size_t few = items[1] < items[0];
    remark_add(
        inquiry->reasons, "batch_size", inquiry->difference_ns,
        must_format(
            "%s's batches are smaller: %s per step against %s. So an item takes %s in %s, and %s in %s.",
            side_letter(few), describe_mean(items[few]).text, describe_mean(items[!few]).text,
            describe_ns((double)comparison->total.ns[few] / items[few]).text, side_letter(few),
            describe_ns((double)comparison->total.ns[!few] / items[!few]).text, side_letter(!few)));
}

struct calls_of_sides {
    double count[2], ns[2];
};

static void add_calls(struct calls_of_sides *sum, const struct pairing *row, bool on_gpu) {
    for (size_t side = 0; side < 2; side++) {
        sum->count[side] += row->counts[side];
        sum->ns[side] += (double)time_of(row, on_gpu)->ns[side];
    }
}

static bool tell_if_split(struct inquiry *inquiry, const struct calls_of_sides *calls, const char *what) {
    size_t slow = inquiry->slow, fast = inquiry->fast;
    double flops = flops_of(inquiry, slow), other_flops = flops_of(inquiry, fast);
    bool has_flops = flops > 0 && other_flops > 0;
    if (!(calls->count[fast] > 0 && calls->ns[fast] > 0 && calls->ns[slow] > 0))
        return false;
    double times = calls->count[slow] / calls->count[fast];
    double each_ns = calls->ns[slow] / calls->count[slow], other_ns = calls->ns[fast] / calls->count[fast];
    bool is_split = has_flops ? is_about_same(flops, other_flops) && times >= SPLIT_CALLS_OF_SAME_WORK
                              : times >= SPLIT_CALLS && each_ns <= SPLIT_LENGTH * other_ns;
    enum part rest = inquiry->comparison->rest;
    int64_t ns = MIN(inquiry->difference_ns, part_growth(inquiry, PART_KERNELS) + part_growth(inquiry, rest));
    if (!is_split || !ns)
        return false;
    inquiry->is_explained[PART_KERNELS] = true;
    give(inquiry, "batching", rest, ns,
         must_format("%s %s items singly or in small groups where %s batches them. It runs %s %s times %s "
                     "against %s, each for %s against %s%s.",
                     inquiry->slower, has_flops ? "handles" : "seems to handle", inquiry->faster, what,
                     describe_mean(calls->count[slow]).text, inquiry->per,
                     describe_mean(calls->count[fast]).text, describe_ns(each_ns).text,
                     describe_ns(other_ns).text,
                     has_flops ? ", for the same arithmetic"
                               : ". Record both with `--with shapes` to be sure that the work is the same"));
    return true;
}

/* All matrix work, since a library picks other kernels for other sizes; or else one range of the program's.
 */
static void tell_batching(struct inquiry *inquiry) {
    const struct row_list *rows = &inquiry->comparison->pairings.rows;
    bool on_gpu = inquiry->comparison->rest == PART_LAUNCH_GAPS;
    struct calls_of_sides matrices = {0};
    for (EACH_ROW(const struct pairing, row, rows))
        if (row->name.kind == (on_gpu ? WORK_KERNEL_FAMILY : WORK_OPERATOR_FAMILY) &&
            family_multiplies_matrices(row->name.value))
            add_calls(&matrices, row, on_gpu);
    if (tell_if_split(inquiry, &matrices, "a matrix operation"))
        return;
    for (EACH_ROW(const struct pairing, row, rows)) {
        if (row->name.kind != WORK_ANNOTATION ||
            2 * growth_of(inquiry, pairing_change(row)) < inquiry->difference_ns)
            continue;
        struct calls_of_sides range = {0};
        add_calls(&range, row, change_is_known(&row->gpu) && row->gpu.ns[inquiry->fast] > 0);
        if (tell_if_split(inquiry, &range, row->name.text))
            return;
    }
}

static void tell_more_work(struct inquiry *inquiry) {
    double times = flops_of(inquiry, inquiry->slow) / flops_of(inquiry, inquiry->fast);
    enum part part = inquiry->comparison->rest == PART_HOST ? PART_HOST : PART_KERNELS;
    double ns = fmin((double)part_growth(inquiry, part),
                     (times - 1) * (double)inquiry->comparison->parts[part].ns[inquiry->fast]);
    if (isfinite(times) && times > ABOUT_SAME && matters(inquiry, ns))
        remark_add(inquiry->reasons, "more_work", llround(ns),
                   must_format("%s does more work: its operators do %.1f times the arithmetic of %s's.",
                               inquiry->slower, times, inquiry->faster));
}

static void tell_graphs(struct inquiry *inquiry) {
    double shares[2];
    for (size_t side = 0; side < 2; side++)
        shares[side] = figure_of(inquiry, side, FIGURE_GRAPH_KERNELS) / kernels_of(inquiry, side);
    int64_t ns = part_growth(inquiry, PART_LAUNCH_GAPS);
    if (ns && shares[inquiry->fast] - shares[inquiry->slow] >= MORE_REPLAYED)
        give(inquiry, "eager_launches", PART_LAUNCH_GAPS, ns,
             must_format("%s launches eagerly where %s replays graphs. It launches %s kernels %s one by one "
                         "against %s, and its GPU waits %s longer for them.",
                         inquiry->slower, inquiry->faster,
                         describe_mean(figure_of(inquiry, inquiry->slow, FIGURE_EAGER_KERNELS)).text,
                         inquiry->per,
                         describe_mean(figure_of(inquiry, inquiry->fast, FIGURE_EAGER_KERNELS)).text,
                         units_duration(ns).text));
}

static void tell_types(struct inquiry *inquiry) {
    const struct comparison *comparison = inquiry->comparison;
    const char *type = side_number_type(&comparison->sides[inquiry->slow]),
               *other = side_number_type(&comparison->sides[inquiry->fast]);
    bool on_gpu = comparison->rest == PART_LAUNCH_GAPS;
    int64_t ns = 0;
    for (EACH_ROW(const struct pairing, row, &comparison->pairings.rows))
        if (row->name.kind == (on_gpu ? WORK_KERNEL_FAMILY : WORK_OPERATOR_FAMILY) &&
            family_multiplies_matrices(row->name.value))
            ns += growth_of(inquiry, time_of(row, on_gpu));
    enum part part = on_gpu ? PART_KERNELS : PART_HOST;
    if (type && other && type != other && ns && part_growth(inquiry, part))
        give(inquiry, "data_type", part, MIN(ns, part_growth(inquiry, part)),
             must_format("%s multiplies matrices in %s where %s uses %s, and that work takes %s longer.",
                         inquiry->slower, type, inquiry->faster, other, units_duration(ns).text));
}

static void tell_syncs(struct inquiry *inquiry) {
    double syncs = figure_of(inquiry, inquiry->slow, FIGURE_SYNCS),
           other = figure_of(inquiry, inquiry->fast, FIGURE_SYNCS);
    double idle_ns = figure_of(inquiry, inquiry->slow, FIGURE_SYNC_IDLE) -
                     figure_of(inquiry, inquiry->fast, FIGURE_SYNC_IDLE);
    enum part part = most_grown_idle_part(inquiry);
    int64_t ns = MIN(llround(idle_ns), part_growth(inquiry, part));
    if (!inquiry->comparison->sides[inquiry->fast].lacks_launches && syncs > ABOUT_SAME * other &&
        matters(inquiry, (double)ns))
        give(inquiry, "synchronisation", part, ns,
             must_format("%s synchronises with the GPU more often: %s times %s against %s. The GPU runs dry "
                         "after these waits for %s longer.",
                         inquiry->slower, describe_mean(syncs).text, inquiry->per, describe_mean(other).text,
                         describe_ns(idle_ns).text));
}

/* This holds even where such steps make the noise too large for anything else. */
static void tell_outliers(struct inquiry *inquiry) {
    double ns = figure_of(inquiry, inquiry->slow, FIGURE_OUTLIER_EXCESS) -
                figure_of(inquiry, inquiry->fast, FIGURE_OUTLIER_EXCESS);
    double share = figure_of(inquiry, inquiry->slow, FIGURE_OUTLIERS);
    int64_t steps = (int64_t)inquiry->comparison->sides[inquiry->slow].steps;
    if (2 * ns >= (double)inquiry->difference_ns)
        remark_add(
            inquiry->reasons, "slow_steps", MIN(llround(ns), inquiry->difference_ns),
            must_format("%s stalls now and then: in %s of its %s steps, for %s on average.", inquiry->slower,
                        units_count(llround(share * (double)steps)).text, units_count(steps).text,
                        describe_ns(figure_of(inquiry, inquiry->slow, FIGURE_OUTLIER_EXCESS) / share).text));
}

const struct change *change_to_explain(const struct comparison *comparison) {
    const struct change *total = &comparison->total, *own = &comparison->own_work;
    bool is_level = total->verdict == VERDICT_WITHIN_NOISE ||
                    (double)llabs(change_difference(total)) <= comparison->floor_ns;
    bool own_differs = own->verdict != VERDICT_WITHIN_NOISE &&
                       (double)llabs(change_difference(own)) > LEAST_OWN_WORK * (double)total->ns[0];
    return is_level && own_differs ? own : total;
}

bool may_differ(const struct change *change) {
    double least_ns = change->verdict == VERDICT_WITHIN_NOISE ? LARGE_DIFFERENCE * (double)change->ns[0] : 0;
    return (double)llabs(change_difference(change)) > least_ns;
}

void find_reasons(const struct comparison *comparison, remark_list *reasons) {
    const struct change *change = change_to_explain(comparison);
    int64_t difference = change_difference(change);
    size_t slow = difference > 0;
    struct inquiry inquiry = {comparison,
                              slow,
                              !slow,
                              side_letter(slow),
                              side_letter(!slow),
                              per_step(comparison),
                              llabs(difference),
                              .reasons = reasons};
    tell_items(&inquiry);
    if (!may_differ(change))
        return;
    tell_outliers(&inquiry);
    if (change->verdict == VERDICT_WITHIN_NOISE)
        return;
    static void (*const rules[])(struct inquiry *) = {tell_batching, tell_more_work, tell_graphs,
                                                      tell_types,    tell_syncs,     tell_parts};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](&inquiry);
    /* Of equals, the earlier says more. */
    for (size_t sorted = 1; sorted < reasons->count; sorted++)
        for (struct remark *at = reasons->items + sorted; at > reasons->items && at[-1].ns < at->ns; at--) {
            struct remark larger = *at;
            *at = at[-1];
            at[-1] = larger;
        }
}
