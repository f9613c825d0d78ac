#pragma once

/* What grew on the slower side of a comparison, for those that give the reasons. */

#include "report/compare/account.h"

#include <math.h>

#define LEAST_SHARE 0.1 /* of the difference */
#define ABOUT_SAME 1.2

struct inquiry {
    const struct comparison *comparison;
    size_t slow, fast;
    const char *slower, *faster, *per;
    int64_t difference_ns;
    bool is_explained[PART_COUNT];
    remark_list *reasons;
};

static inline double figure_of(const struct inquiry *inquiry, size_t side, enum figure figure) {
    return inquiry->comparison->sides[side].figures[figure].mean;
}

static inline double kernels_of(const struct inquiry *inquiry, size_t side) {
    return figure_of(inquiry, side, FIGURE_EAGER_KERNELS) + figure_of(inquiry, side, FIGURE_GRAPH_KERNELS);
}

static inline struct units_text describe_ns(double ns) {
    return units_duration(llround(ns));
}

static inline bool is_about_same(double a, double b) {
    return a <= ABOUT_SAME * b && b <= ABOUT_SAME * a;
}

static inline bool matters(const struct inquiry *inquiry, double ns) {
    return ns > 0 && ns >= LEAST_SHARE * (double)inquiry->difference_ns;
}

/* How much longer it is on the slower side; 0 if that is little, or chance. */
static inline int64_t growth_of(const struct inquiry *inquiry, const struct change *change) {
    int64_t ns = inquiry->slow ? change_difference(change) : -change_difference(change);
    return change->verdict != VERDICT_WITHIN_NOISE && matters(inquiry, (double)ns) ? ns : 0;
}

static inline int64_t part_growth(const struct inquiry *inquiry, enum part part) {
    return growth_of(inquiry, &inquiry->comparison->parts[part]);
}

static inline enum part most_grown_idle_part(const struct inquiry *inquiry) {
    return part_growth(inquiry, PART_BETWEEN) > part_growth(inquiry, PART_LAUNCH_GAPS) ? PART_BETWEEN
                                                                                       : PART_LAUNCH_GAPS;
}

static inline const struct change *time_of(const struct pairing *pairing, bool on_gpu) {
    return on_gpu ? &pairing->gpu : &pairing->host;
}

/* parts.c: a reason for each part that grew and that no other reason has explained. */
void tell_parts(struct inquiry *inquiry);
