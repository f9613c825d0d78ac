#include "record/sources.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>

/* Each takes in the one before. */
enum preset { PRESET_LIGHT, PRESET_DEFAULT, PRESET_FULL };
const char *const source_presets[] = {"light", "default", "full", NULL};

static const struct {
    const char *name;
    enum preset first_preset;
} sources[SOURCE_ID_COUNT] = {
    [SOURCE_ID_KERNELS] = {"kernels", PRESET_LIGHT},  [SOURCE_ID_CUDA] = {"cuda", PRESET_DEFAULT},
    [SOURCE_ID_PYTHON] = {"python", PRESET_LIGHT},    [SOURCE_ID_STEPS] = {"steps", PRESET_LIGHT},
    [SOURCE_ID_METRICS] = {"metrics", PRESET_LIGHT},  [SOURCE_ID_TORCH] = {"torch", PRESET_DEFAULT},
    [SOURCE_ID_NVTX] = {"nvtx", PRESET_DEFAULT},      [SOURCE_ID_SHAPES] = {"shapes", PRESET_FULL},
    [SOURCE_ID_PYCALLS] = {"pycalls", PRESET_FULL},   [SOURCE_ID_CPU] = {"cpu", PRESET_FULL},
    [SOURCE_ID_SYSCALLS] = {"syscalls", PRESET_FULL}, [SOURCE_ID_NET] = {"net", PRESET_FULL},
};

const char *source_name(enum source_id source) {
    return sources[source].name;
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
    choice->wanted[SOURCE_ID_NVTX] |= strncmp(step_at, STEP_AT_NVTX, strlen(STEP_AT_NVTX)) == 0;
    return 0;
}
