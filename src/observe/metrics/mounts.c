#include "observe/metrics/mounts.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>

static bool lists_cpu(char *list) {
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, "cpu") == 0)
            return true;
    return false;
}

/* A line is "ID:CONTROLLERS:PATH". */
static char *find_path(const char *cgroups, bool v2) {
    AUTO_FREE char *copy = must_strdup(cgroups);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && *line == '/' && (v2 ? !*controllers : lists_cpu(controllers)))
            return must_strdup(line);
    }
    return NULL;
}

/* mountinfo writes a space or a backslash as \ooo. */
static void unescape(char *text) {
    char *end = text;
    for (const char *at = text; *at; at++) {
        bool is_octal = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *end++ = (char)(is_octal ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
        at += is_octal ? 3 : 0;
    }
    *end = '\0';
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static void try_mount(char *line, bool v2, struct cgroup_place *place) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (v2 ? strcmp(type, "cgroup2") != 0 : strcmp(type, "cgroup") != 0 || !lists_cpu(tail))
        return;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    char *root = strsep(&line, " "), *point = strsep(&line, " ");
    if (!point)
        return;
    unescape(root);
    unescape(point);
    size_t root_size = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(place->path, root, root_size) != 0)
        return;
    /* A cgroup outside our cgroup namespace shows as /../NAME. */
    const char *below = strcmp(place->path, "/") == 0 ? "" : place->path + root_size;
    if ((*below && *below != '/') || strstr(below, "/.."))
        return;
    place->folder = must_format("%s%s", point, below);
    place->mount_size = strlen(point);
}

struct cgroup_place mounts_find_cgroup(const char *mounts, const char *cgroups, bool v2) {
    struct cgroup_place place = {.path = find_path(cgroups, v2)};
    AUTO_FREE char *copy = must_strdup(mounts);
    for (char *rest = copy, *line; place.path && !place.folder && (line = strsep(&rest, "\n"));)
        try_mount(line, v2, &place);
    return place;
}

void cgroup_place_free(struct cgroup_place *place) {
    free(place->folder);
    free(place->path);
}
