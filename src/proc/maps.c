#include "proc/maps.h"

#include "base/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define MAPS_LIMIT (256 << 20)

static char *after_field(char *at) {
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

/* start-end perms offset device inode path */
static bool parse_line(char *line, struct mapping *mapping) {
    char *at;
    mapping->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (mapping->end <= mapping->start || strnlen(at, 6) < 6)
        return false;
    mapping->writable = at[2] == 'w';
    mapping->executable = at[3] == 'x';
    mapping->offset = strtoull(at + 6, &at, 16);
    mapping->inode = strtoull(after_field(after_field(at)), &at, 10);
    at += strspn(at, " ");

    static const char deleted[] = " (deleted)";
    size_t length = strlen(at);
    if (length >= sizeof deleted && strcmp(at + length - strlen(deleted), deleted) == 0)
        at[length - strlen(deleted)] = '\0';
    const char *slash = strrchr(at, '/');
    mapping->path = at;
    mapping->file_name = slash ? slash + 1 : at;
    return true;
}

void maps_parse(char *text, struct maps *maps) {
    *maps = (struct maps){.text = text};
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping;
        if (parse_line(line, &mapping))
            *LIST_APPEND(&maps->mappings) = mapping;
    }
}

int maps_read(const struct process *process, struct maps *maps, struct error *err) {
    *maps = (struct maps){0};
    char *text = file_read(process->dir_fd, "maps", MAPS_LIMIT, NULL);
    if (!text && (errno == EACCES || errno == EPERM))
        return process_explain_denial(process, err);
    if (!text)
        return error_from_errno(err, "cannot read the memory map of %d", process->pid);
    maps_parse(text, maps);
    return 0;
}

void maps_free(struct maps *maps) {
    free(maps->mappings.items);
    free(maps->text);
    *maps = (struct maps){0};
}

const struct mapping *maps_find_address(const struct maps *maps, uint64_t address) {
    LIST_EACH (mapping, &maps->mappings)
        if (mapping->start <= address && address < mapping->end)
            return mapping;
    return NULL;
}

bool maps_is_image_start(const struct maps *maps, const struct mapping *mapping) {
    if (mapping->offset != 0 || !*mapping->path)
        return false;
    const struct mapping *end = maps->mappings.items + maps->mappings.count;
    for (const struct mapping *part = mapping; part < end; part++) {
        if (part->inode != mapping->inode || (part > mapping && part[-1].end != part->start))
            return false;
        if (part->executable)
            return true;
    }
    return false;
}

const struct mapping *maps_find_file(const struct maps *maps, const char *pattern) {
    LIST_EACH (mapping, &maps->mappings)
        if (fnmatch(pattern, mapping->file_name, 0) == 0 && maps_is_image_start(maps, mapping))
            return mapping;
    return NULL;
}
