#include "observe/metrics/mounts.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <glob.h>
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

static const char *skip_ups(const char *path) {
    while (strncmp(path, "/..", 3) == 0 && (!path[3] || path[3] == '/'))
        path += 3;
    return path;
}

/* In a pod, the host's mount has a root such as /../../.., and another pod's cgroup is /../NAME. The levels
 * between the two are our own ancestors, whose names we cannot see. */
static void try_mount_from_above(const char *root, const char *point, struct cgroup_place *place) {
    const char *below = skip_ups(place->path);
    ptrdiff_t hidden = ((ptrdiff_t)strlen(root) - (below - place->path)) / 3;
    if (place->pattern || *skip_ups(root) || hidden <= 0 || strlen(below) < 2 || strpbrk(below, "*?["))
        return;
    place->mount_size = strlen(point);
    place->pattern = must_calloc(place->mount_size + 2 * hidden + strlen(below) + 1, 1);
    char *end = stpcpy(place->pattern, point);
    while (hidden--)
        end = stpcpy(end, "/*");
    stpcpy(end, below);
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
    try_mount_from_above(root, point, place);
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

void cgroup_place_search(struct cgroup_place *place) {
    if (place->folder || !place->pattern)
        return;
    AUTO(globfree) glob_t found = {0};
    if (glob(place->pattern, GLOB_NOESCAPE, NULL, &found) != 0 || found.gl_pathc != 1)
        return;
    place->folder = must_strdup(found.gl_pathv[0]);
    free(place->path);
    place->path = must_strdup(place->folder + place->mount_size);
}

void cgroup_place_free(struct cgroup_place *place) {
    free(place->pattern);
    free(place->folder);
    free(place->path);
}
