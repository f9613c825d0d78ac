#include "diagnose/rule.h"

/* Where costs are equal, findings come in this order. */
static const struct rule *const rules[] = {&memory_leak_rule, &fragmentation_rule, &cache_growth_rule};

/* A bit for each rule. */
static uint64_t rules_for(const struct process_info *process) {
    uint64_t chosen = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        chosen |= (uint64_t)process_has_events(process, rules[i]->source) << i;
    return chosen;
}

static bool is_suspect(const struct summary *summary) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->suspects(summary))
            return true;
    return false;
}

static void examine(const struct survey_row *row, void *findings) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->suspects(&row->summary))
            rules[i]->examine(row, findings);
}

/* The others' tables are empty, so they suspect nothing. */
static int apply_rules(uint64_t chosen, struct findings *findings, struct profile *profile,
                       struct process_range range, struct error *err) {
    enum table_id tables[TABLE_COUNT + 1];
    bool is_listed[TABLE_COUNT] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        for (const enum table_id *table = rules[i]->tables; chosen >> i & 1 && *table != TABLE_COUNT;
             table++) {
            tables[count] = *table;
            count += !is_listed[*table];
            is_listed[*table] = true;
        }
    tables[count] = TABLE_COUNT;
    return summary_survey(profile, range, &(struct summary_survey){tables, is_suspect, examine, findings},
                          err);
}

static int64_t place_of(const struct finding *finding) {
    size_t place = 0;
    while (place + 1 < COUNT_OF(rules) && rules[place]->name != finding->rule)
        place++;
    return (int64_t)place;
}

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = compare_numbers(b->cost_ns, a->cost_ns) ?: compare_numbers(place_of(a), place_of(b));
    order = order ?: compare_numbers(b->weight, a->weight);
    return order ?: compare_numbers((int64_t)a->process, (int64_t)b->process);
}

int diagnose(struct findings *findings, struct profile *profile, struct process_range range,
             struct error *err) {
    *findings = (struct findings){0};
    const struct process_info *processes = profile_manifest(profile)->processes.items;
    /* Neighbours to which the same rules apply are read together. */
    for (size_t first = range.first, end = first; first < range.first + range.count; first = end) {
        uint64_t chosen = rules_for(&processes[first]);
        while (end < range.first + range.count && rules_for(&processes[end]) == chosen)
            end++;
        if (chosen &&
            apply_rules(chosen, findings, profile, (struct process_range){first, end - first}, err) < 0)
            return -1;
    }
    rows_sort(findings->list.items, findings->list.count, sizeof *findings->list.items, compare_findings);
    return 0;
}
