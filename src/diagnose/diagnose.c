#include "diagnose/rule.h"
#include "diagnose/settle.h"

/* Inspecting a process opens all its summaries, which takes about 30 ms. */
#define MAX_INSPECTED 16
#define MAX_EXCERPTS 32

/* Where costs are equal, findings come in this order. Within a group the vaguer rule is the later. */
static const struct rule *const rules[] = {
    /* The GPU waits for its host. */
    &cpu_starved_rule,
    &data_loading_rule,
    &gc_pause_rule,
    &recompile_rule,
    &gil_contention_rule,
    &host_sync_rule,
    &between_steps_rule,
    &launch_bound_rule,

    /* The GPU's work, and iterations. */
    &pageable_copy_rule,
    &unbatched_rule,
    &no_tensor_cores_rule,
    &gpu_throttled_rule,
    &loss_spike_rule,
    &slow_step_rule,

    /* The cluster. */
    &hang_rule,
    &slow_link_rule,
    &slow_rank_rule,
    &exposed_comm_rule,

    /* Memory. */
    &memory_leak_rule,
    &fragmentation_rule,
    &cache_growth_rule,
};

static bool applies(const struct rule *rule, const struct process_info *process) {
    for (const char *const *source = rule->sources; source && *source; source++)
        if (process_has_events(process, *source))
            return true;
    return !rule->sources;
}

/* A bit for each rule that examines. */
static uint64_t rules_for(const struct process_info *process) {
    uint64_t chosen = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        chosen |= (uint64_t)(rules[i]->examine && applies(rules[i], process)) << i;
    return chosen;
}

static bool is_suspect(const struct summary *summary) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->examine && rules[i]->suspects(summary))
            return true;
    return false;
}

static void examine(const struct survey_row *row, void *findings) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->examine && rules[i]->suspects(&row->summary))
            rules[i]->examine(row, findings);
}

/* The others' tables are empty, so they suspect nothing. */
static int survey_for(uint64_t chosen, struct job *job, struct process_range range, struct error *err) {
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
    return summary_survey(job->profile, range,
                          &(struct summary_survey){tables, is_suspect, examine, job->findings}, err);
}

static int examine_all(struct job *job, struct error *err) {
    struct process_range range = overview_range(job->overview);
    const struct process_info *processes = profile_manifest(job->profile)->processes.items;
    /* Neighbours to which the same rules apply are read together. */
    for (size_t first = range.first, end = first; first < range.first + range.count; first = end) {
        uint64_t chosen = rules_for(&processes[first]);
        while (end < range.first + range.count && rules_for(&processes[end]) == chosen)
            end++;
        if (chosen && survey_for(chosen, job, (struct process_range){first, end - first}, err) < 0)
            return -1;
    }
    return 0;
}

const struct analysis *job_inspect(struct job *job, size_t process, struct error *err) {
    const struct process_info *info = &profile_manifest(job->profile)->processes.items[process];
    struct analysis **kept = &job->analyses[process];
    if (*kept)
        return *kept;
    *kept = (struct analysis *)overview_find_example(job->overview, info);
    if (!*kept && analysis_build(*kept = must_calloc(1, sizeof **kept), job->profile, process, err) < 0)
        return NULL;
    struct process_range range = overview_range(job->overview);
    if (process - range.first >= range.count)
        return *kept;
    size_t first = job->findings->list.count;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->inspect && applies(rules[i], info))
            rules[i]->inspect(*kept, job->findings);
    findings_settle(job->findings, first);
    job->findings->inspected++;
    return *kept;
}

static bool is_worker(const struct process_digest *digest) {
    return !digest->auxiliary && !process_is_snapshot(digest->process);
}

/* Ranks run the same code, so those that stand out and an even spread of the rest stand for all. */
static int inspect_some(struct job *job, struct error *err) {
    const struct overview *overview = job->overview;
    size_t workers = 0, seen = 0;
    LIST_EACH (digest, &overview->processes)
        workers += is_worker(digest);
    size_t stride = howmany(MAX(workers, 1), workers > MAX_INSPECTED ? MAX_INSPECTED / 2 : MAX_INSPECTED);
    const struct rank_totals *straggler = overview->cluster->straggler;
    LIST_EACH (digest, &overview->processes) {
        if (!is_worker(digest))
            continue;
        bool stands_out = overview_find_example(overview, digest->process) ||
                          digest == overview->least_busy || digest == overview->most_busy ||
                          (straggler && straggler->process == digest->process);
        if ((seen++ % stride == 0 || stands_out) &&
            !job_inspect(job, overview->first_process + (digest - overview->processes.items), err))
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->judge && rules[i]->judge(job, err) < 0)
            return -1;
    job->findings->skipped = workers - MIN(workers, job->findings->inspected);
    return 0;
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

static int conclude(const struct job *job, struct error *err) {
    struct findings *findings = job->findings;
    findings_settle(findings, 0);
    rows_sort(findings->list.items, findings->list.count, sizeof *findings->list.items, compare_findings);
    findings_merge(findings);
    LIST_EACH (finding, &findings->list) {
        const struct analysis *analysis = job->analyses[finding->process] ?: job->overview->typical;
        finding->span_ns = MAX(finding->span_ns ?: analysis_span_ns(analysis), finding->cost_ns);
        finding->step_ns = finding->rule == hang_rule.name ? 0 : analysis_step_ns(analysis);
        if (finding - findings->list.items < MAX_EXCERPTS &&
            excerpt_load(&finding->excerpt, job->profile, finding->process, &finding->source, SOURCE_CONTEXT,
                         err) < 0)
            return -1;
    }
    return 0;
}

int diagnose(struct findings *findings, const struct overview *overview, struct error *err) {
    *findings = (struct findings){0};
    if (!overview->typical)
        return 0;
    struct profile *profile = overview->typical->profile;
    size_t count = profile_manifest(profile)->processes.count;
    AUTO_FREE struct analysis **analyses = must_calloc(count, sizeof *analyses);
    struct job job = {profile, overview, findings, analyses};
    int status = examine_all(&job, err) ?: inspect_some(&job, err) ?: conclude(&job, err);
    for (size_t i = 0; i < count; i++)
        if (analyses[i] && analyses[i] != overview_find_example(overview, analyses[i]->process)) {
            analysis_free(analyses[i]);
            free(analyses[i]);
        }
    return status;
}
