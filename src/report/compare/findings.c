/* The slower side's own finding, which knows the line that the differences of times do not. */

#include "base/cleanup.h"
#include "diagnose/diagnose.h"
#include "report/compare/account.h"
#include "report/wording.h"

#include <math.h>

/* A diagnosis reads every process of a profile, which would take longer than comparing many ranks does. */
#define MAX_DIAGNOSED 64

static int diagnose_side(struct findings *findings, const struct side *side, struct error *err) {
    struct profile *profile = side->subject.profile;
    AUTO(overview_free) struct overview overview = {0};
    return overview_build(&overview, profile, subject_processes(&side->subject), err)
               ?: diagnose(findings, &overview, err);
}

/* Per step. Of a single step, only a finding that names it counts, with its mean cost in such steps. */
static double cost_in(const struct comparison *comparison, size_t side, const struct finding *finding) {
    const struct subject *subject = &comparison->sides[side].subject;
    if (!subject->is_one_step)
        return (double)comparison->total.ns[side] * (double)finding->cost_ns /
               fmax((double)finding->span_ns, 1);
    LIST_EACH (step, &finding->steps)
        if (*step == (int64_t)subject->step)
            return (double)finding->cost_ns / (double)finding->steps.count;
    return 0;
}

int add_finding_of_slower(const struct comparison *comparison, remark_list *reasons, struct error *err) {
    const struct change *change = change_to_explain(comparison);
    int64_t difference_ns = llabs(change_difference(change));
    size_t slow = change_difference(change) > 0;
    const struct side *sides = comparison->sides;
    for (size_t side = 0; side < 2; side++)
        if (sides[side].subject.kind ||
            profile_manifest(sides[side].subject.profile)->processes.count > MAX_DIAGNOSED)
            return 0;
    if (!may_differ(change))
        return 0;
    AUTO(findings_free) struct findings own = {0};
    AUTO(findings_free) struct findings others = {0};
    if (diagnose_side(&own, &sides[slow], err) < 0 ||
        (own.list.count && diagnose_side(&others, &sides[!slow], err) < 0))
        return -1;
    LIST_EACH (finding, &own.list) {
        double ns = cost_in(comparison, slow, finding);
        bool is_shared = false;
        LIST_EACH (other, &others.list)
            is_shared |= other->rule == finding->rule && 2 * cost_in(comparison, !slow, other) > ns;
        if (is_shared || 4 * ns < (double)difference_ns)
            continue;
        AUTO_FREE char *source = finding->source.function ? describe_code(&finding->source) : NULL;
        remark_add(reasons, "finding", llround(fmin(ns, (double)difference_ns)),
                   must_format("From %s's report: %s.%s%s%s", side_letter(slow), finding->title,
                               source ? " Look at " : "", source ?: "", source ? "." : ""));
        break;
    }
    return 0;
}
