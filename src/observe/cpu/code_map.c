#include "observe/cpu/code_map.h"

#include "base/cleanup.h"
#include "base/clock.h"

#define MAX_BINARIES 8192
#define MAX_CACHED_RULES 32768
/* Reading the map takes a lock that the job's mmap needs. So a rest follows, of this many times as long. */
#define REST_AFTER_CHANGE 4
#define REST_IN_DOUBT 30
#define REST_WITHOUT_NEWS 500

static struct binary *find_binary(struct code_map *map, const struct maps *maps, const struct mapping *code) {
    if (!code->inode && strcmp(code->path, "[vdso]") != 0)
        return NULL;
    const struct mapping *first = code;
    while (first->offset && first > maps->mappings.items && first[-1].inode == code->inode)
        first--;
    /* Some linkers start the code in the page that also holds the header, which is then mapped twice. */
    if (first == code && code > maps->mappings.items && code[-1].inode == code->inode && code->inode &&
        !code[-1].offset && code[-1].end == code->start)
        first--;
    uint64_t start = first->start - first->offset;
    AUTO_FREE char *key = must_format("%jx %jx %s", (uintmax_t)start, (uintmax_t)code->inode, code->path);
    uint32_t id = intern_find(&map->binary_keys, key, strlen(key));
    if (id)
        return map->binaries.items[id - 1];
    if (map->binaries.count == MAX_BINARIES)
        return NULL;
    struct binary *binary = must_calloc(1, sizeof *binary);
    *binary = (struct binary){.id = intern_add(&map->binary_keys, key, strlen(key), NULL),
                              .path = must_strdup(code->path),
                              .start = start,
                              .inode = code->inode,
                              .code_start = code->start,
                              .code_end = code->end,
                              .fd = -1};
    binary->file_name = binary->path + (code->file_name - code->path);
    return *LIST_APPEND(&map->binaries) = binary;
}

void code_map_read(struct code_map *map) {
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO(maps_free) struct maps maps;
    struct error ignored; /* the last map of a job that has ended still serves its last samples */
    if (maps_read(map->process, &maps, &ignored) == 0 && maps.mappings.count &&
        !process_program_ended(map->process)) {
        map->ranges.count = 0;
        LIST_EACH (mapping, &maps.mappings)
            if (mapping->executable)
                *LIST_APPEND(&map->ranges) =
                    (struct code_range){mapping->start, mapping->end, find_binary(map, &maps, mapping)};
    }
    map->has_changed = map->is_in_doubt = false;
    map->read_ns = clock_now_ns();
    map->read_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

void code_map_refresh(struct code_map *map) {
    int rest = map->has_changed ? REST_AFTER_CHANGE : map->is_in_doubt ? REST_IN_DOUBT : REST_WITHOUT_NEWS;
    if (clock_now_ns() - map->read_ns > rest * map->read_cost_ns)
        code_map_read(map);
}

void code_map_note_change(struct code_map *map, uint64_t start, uint64_t size) {
    map->has_changed = true;
    LIST_EACH (range, &map->ranges)
        if (range->start < start + size && start < range->end)
            range->end = range->start;
}

static int compare_with_range(const void *key, const void *item) {
    const struct code_range *range = item;
    uint64_t address = *(const uint64_t *)key;
    return address < range->start ? -1 : address >= range->end;
}

static const struct code_range *find_range(const struct code_map *map, uint64_t address) {
    return map->ranges.count ? bsearch(&address, map->ranges.items, map->ranges.count,
                                       sizeof *map->ranges.items, compare_with_range)
                             : NULL;
}

bool code_map_has(const struct code_map *map, uint64_t address) {
    return find_range(map, address);
}

static void forget_rules(struct code_map *map) {
    intern_free(&map->rule_keys);
    intern_free(&map->expressions);
    map->rules.count = 0;
}

static const struct frame_rules *find_rules(struct code_map *map, struct binary *binary, uint64_t address) {
    if (map->rules.count == MAX_CACHED_RULES || map->expressions.keys.count > MAX_CACHED_RULES)
        forget_rules(map);
    const uint64_t key[] = {binary->id, address};
    bool is_new;
    uint32_t id = intern_add(&map->rule_keys, key, sizeof key, &is_new);
    if (is_new) {
        struct frame_rules *rules = LIST_APPEND(&map->rules);
        AUTO(eh_entry_free) struct eh_entry entry;
        if (eh_frame_find(&binary->frames, address, &entry))
            frame_rules_compute(&entry, address, &map->expressions, rules);
    }
    const struct frame_rules *rules = &map->rules.items[id - 1];
    return rules->function ? rules : NULL;
}

bool code_map_find(struct code_map *map, uint64_t address, struct code_place *place) {
    const struct code_range *range = find_range(map, address);
    if (!range) {
        map->is_in_doubt = true;
        code_map_refresh(map);
        range = find_range(map, address);
    }
    *place = (struct code_place){range ? range->binary : NULL, address, NULL};
    if (!place->binary)
        return range;
    if (!place->binary->is_open)
        binary_open(place->binary, map->process);
    place->address -= place->binary->image.bias;
    place->rules = find_rules(map, place->binary, place->address);
    return true;
}

void code_map_free(struct code_map *map) {
    LIST_EACH (binary, &map->binaries)
        binary_free(*binary);
    forget_rules(map);
    intern_free(&map->binary_keys);
    free(map->binaries.items);
    free(map->ranges.items);
    free(map->rules.items);
}
