#include "record/sources.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/summary/steps/rows.h"

#include <string.h>

/* Each takes in the one before. */
enum preset { PRESET_LIGHT, PRESET_DEFAULT, PRESET_FULL };
const char *const source_presets[] = {"light", "default", "full", NULL};

/* Under a budget. */
enum pausing { PAUSING_IMPOSSIBLE, PAUSING_IN_RESTS, PAUSING_NEEDLESS };

static const struct {
    const char *name;
    enum preset first_preset;
    bool reads_any_process;  /* so that its being on says nothing of what ran */
    bool awaits_any_process; /* the same, until it has an event */
    const char *span_categories[3];
    enum pausing pausing;
} sources[SOURCE_ID_COUNT] = {
    [SOURCE_ID_KERNELS] = {"kernels", .first_preset = PRESET_LIGHT, .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_CUDA] = {"cuda", .first_preset = PRESET_DEFAULT, .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_PYTHON] = {"python", .first_preset = PRESET_LIGHT, .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_STEPS] = {"steps", PRESET_LIGHT, .span_categories = {STEP_CATEGORY, INFERRED_STEP_CATEGORY},
                         .pausing = PAUSING_NEEDLESS},
    [SOURCE_ID_METRICS] = {"metrics", PRESET_LIGHT, .reads_any_process = true, .pausing = PAUSING_NEEDLESS},
    [SOURCE_ID_TORCH] = {"torch", PRESET_DEFAULT, .span_categories = {"cpu_op", "user_annotation", "comm"},
                         .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_NVTX] = {"nvtx", PRESET_DEFAULT, .awaits_any_process = true, .span_categories = {"nvtx"},
                        .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_SHAPES] = {"shapes", .first_preset = PRESET_FULL, .pausing = PAUSING_IN_RESTS},
    [SOURCE_ID_PYCALLS] = {"pycalls", PRESET_FULL, .span_categories = {"python_function", "gc"}},
    [SOURCE_ID_CPU] = {"cpu", .first_preset = PRESET_FULL},
    [SOURCE_ID_SYSCALLS] = {"syscalls", .first_preset = PRESET_FULL},
    [SOURCE_ID_NET] = {"net", PRESET_FULL, .span_categories = {"verbs"}},
    [SOURCE_ID_CODE] = {"code", PRESET_LIGHT, .reads_any_process = true, .pausing = PAUSING_NEEDLESS},
    [SOURCE_ID_MEMORY] = {"memory", PRESET_FULL, .awaits_any_process = true},
};

const char *source_name(enum source_id source) {
    return sources[source].name;
}

bool source_tells_what_ran(enum source_id source, int64_t events) {
    return !sources[source].reads_any_process && (!sources[source].awaits_any_process || events);
}

bool sources_read_any_process(const struct source_choice *choice) {
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        if (choice->wanted[id] && !sources[id].reads_any_process)
            return false;
    return true;
}

bool source_rests(enum source_id source) {
    return sources[source].pausing == PAUSING_IN_RESTS;
}

int sources_check_for_budget(const struct source_choice *choice, struct error *err) {
    bool any_rests = false;
    for (int id = 0; id < SOURCE_ID_COUNT; id++) {
        if (choice->wanted[id] && sources[id].pausing == PAUSING_IMPOSSIBLE)
            return error_set(err,
                             "--budget cannot pause the source %s; use the preset light or default, to which "
                             "--with shapes may be added",
                             sources[id].name);
        any_rests |= choice->wanted[id] && source_rests(id);
    }
    return any_rests ? 0 : error_set(err, "--budget has nothing to pause among those sources; leave it out");
}

enum source_id source_of_spans(const char *category) {
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        for (size_t i = 0; i < COUNT_OF(sources[id].span_categories) && sources[id].span_categories[i]; i++)
            if (strcmp(category, sources[id].span_categories[i]) == 0)
                return id;
    return SOURCE_ID_COUNT;
}

static int refuse_name(const char *name, struct error *err) {
    char known[256], *end = known;
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        end = stpcpy(stpcpy(end, !id ? "" : id + 1 < SOURCE_ID_COUNT ? ", " : " and "), sources[id].name);
    return error_set(err, "there is no source '%s'; choose from %s", name, known);
}

static int set_named(const char *names, bool wanted, struct source_choice *choice, struct error *err) {
    AUTO_FREE char *copy = must_strdup(names ? names : "");
    char *rest;
    for (const char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        int id = 0;
        while (id < SOURCE_ID_COUNT && strcmp(sources[id].name, name) != 0)
            id++;
        if (id == SOURCE_ID_COUNT)
            return refuse_name(name, err);
        choice->wanted[id] = wanted;
    }
    return 0;
}

int sources_choose(const char *preset, const char *with, const char *without, struct source_choice *choice,
                   struct error *err) {
    size_t level = 0;
    while (preset && source_presets[level] && strcmp(source_presets[level], preset) != 0)
        level++;
    if (!source_presets[level])
        return error_set(err, "there is no preset '%s'; choose light, default or full", preset);
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        choice->wanted[id] = preset && sources[id].first_preset <= level;
    if (set_named(with, true, choice, err) < 0)
        return -1;
    /* Shapes are those of operators. */
    choice->wanted[SOURCE_ID_TORCH] |= choice->wanted[SOURCE_ID_SHAPES];
    if (set_named(without, false, choice, err) < 0)
        return -1;
    choice->wanted[SOURCE_ID_SHAPES] &= choice->wanted[SOURCE_ID_TORCH];
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        if (choice->wanted[id])
            return 0;
    return error_set(err, "that leaves no source to record; keep at least one");
}

int sources_take_step_at(const char *step_at, struct source_choice *choice) {
    const char *colon = strchr(step_at, ':');
    if (!colon || colon == step_at || !colon[1])
        return -1;
    choice->wanted[SOURCE_ID_NVTX] |= text_starts_with(step_at, STEP_AT_NVTX);
    return 0;
}
