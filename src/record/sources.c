#include "record/sources.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>

/* Each takes in the one before. */
enum preset { PRESET_LIGHT, PRESET_DEFAULT, PRESET_FULL };
static const char *const preset_names[] = {"light", "default", "full"};

static const struct {
    const char *name;
    enum preset first_preset;
} sources[SOURCE_ID_COUNT] = {
    [SOURCE_ID_KERNELS] = {"kernels", PRESET_LIGHT},
    [SOURCE_ID_CUDA] = {"cuda", PRESET_DEFAULT},
    [SOURCE_ID_PYTHON] = {"python", PRESET_LIGHT},
};

const char *source_name(enum source_id source) {
    return sources[source].name;
}

static int set_named(const char *names, bool wanted, struct source_choice *choice, struct error *err) {
    AUTO_FREE char *copy = must_strdup(names ? names : "");
    char *rest;
    for (const char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        int id = 0;
        while (id < SOURCE_ID_COUNT && strcmp(sources[id].name, name) != 0)
            id++;
        if (id == SOURCE_ID_COUNT)
            return error_set(err, "there is no source '%s'; choose from kernels, cuda and python", name);
        choice->wanted[id] = wanted;
    }
    return 0;
}

int sources_choose(const char *preset, const char *with, const char *without, struct source_choice *choice,
                   struct error *err) {
    size_t level = 0;
    while (level < COUNT_OF(preset_names) && strcmp(preset_names[level], preset) != 0)
        level++;
    if (level == COUNT_OF(preset_names))
        return error_set(err, "there is no preset '%s'; choose light, default or full", preset);
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        choice->wanted[id] = sources[id].first_preset <= level;
    if (set_named(with, true, choice, err) < 0 || set_named(without, false, choice, err) < 0)
        return -1;
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        if (choice->wanted[id])
            return 0;
    return error_set(err, "--without leaves no source to record; keep at least one");
}
