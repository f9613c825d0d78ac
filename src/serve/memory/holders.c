/* Who holds the memory at a moment, or gained it since another: by line, by block and by stack. */

#include "serve/memory/routes.h"
#include "serve/process/flame_tree.h"

#define MAX_LINES 2000
#define MAX_BLOCKS 200
#define MAX_FLAME_NODES 20000

struct moments {
    int64_t at;
    int64_t since; /* or NO_INDEX */
};

static int read_moments(struct request *request, const struct heap_inventory *inventory,
                        struct moments *moments, struct error *err) {
    moments->since = NO_INDEX;
    if (request_integer(request, "since", 0, inventory->end, &moments->since, err) < 0)
        return -1;
    moments->at = moments->since == NO_INDEX ? inventory->opening : inventory->end;
    return request_integer(request, "at", 0, inventory->end, &moments->at, err);
}

/* 1 for a block that came, -1 for one that went, and otherwise 0. */
static int change_of(const struct memory_block *block, struct moments moments) {
    return MEMORY_EXISTS(block, moments.at) - MEMORY_EXISTS(block, moments.since);
}

struct line {
    int64_t site, bytes, blocks, since_bytes, since_blocks;
    uint32_t latest; /* the moment of its newest block; 0 if all are older than the recording */
};

static int compare_lines(const void *left, const void *right) {
    const struct line *a = left, *b = right;
    return compare_numbers(llabs(b->bytes - b->since_bytes), llabs(a->bytes - a->since_bytes))
               ?: compare_numbers(a->site, b->site);
}

json_t *lines_reply(struct request *request, const struct heap_inventory *inventory, struct error *err) {
    struct moments moments;
    if (read_moments(request, inventory, &moments, err) < 0)
        return NULL;
    AUTO_FREE struct line *lines = must_calloc(inventory->sites.count, sizeof *lines);
    LIST_EACH (block, &inventory->heap->blocks) {
        bool is_live = MEMORY_EXISTS(block, moments.at), was_live = MEMORY_EXISTS(block, moments.since);
        if (!is_live && !was_live)
            continue;
        uint32_t site = inventory->site_of[block - inventory->heap->blocks.items];
        struct line *line = &lines[site];
        *line = (struct line){site,
                              line->bytes + is_live * block->bytes,
                              line->blocks + is_live,
                              line->since_bytes + was_live * block->bytes,
                              line->since_blocks + was_live,
                              block->born};
    }
    size_t count = 0;
    for (const struct line *line = lines; line < lines + inventory->sites.count; line++)
        if (line->bytes != line->since_bytes || line->blocks != line->since_blocks)
            lines[count++] = *line;
    rows_sort(lines, count, sizeof *lines, compare_lines);
    json_t *rows = json_array();
    for (const struct line *line = lines; line < lines + count && line < lines + MAX_LINES; line++) {
        json_t *row = site_json(inventory, line->site);
        json_object_update_new(row, json_pack("{sI sI sI sI}", "bytes", line->bytes, "blocks", line->blocks,
                                              "since_bytes", line->since_bytes, "since_blocks",
                                              line->since_blocks));
        json_object_set_new(row, "latest",
                            line->latest ? instant_json(inventory, line->latest) : json_null());
        json_array_append_new(rows, row);
    }
    return json_pack("{so so sI so}", "at", instant_json(inventory, moments.at), "since",
                     moments.since == NO_INDEX ? json_null() : instant_json(inventory, moments.since),
                     "count", (json_int_t)count, "rows", rows);
}

static int compare_blocks(const void *left, const void *right) {
    const struct memory_block *a = *(const struct memory_block *const *)left,
                              *b = *(const struct memory_block *const *)right;
    return compare_numbers(b->bytes, a->bytes) ?: (a > b) - (a < b);
}

json_t *blocks_reply(struct request *request, const struct heap_inventory *inventory, struct error *err) {
    struct moments moments;
    int64_t site = NO_INDEX, least_site = 0;
    if (read_moments(request, inventory, &moments, err) < 0 ||
        request_index(request, "site", inventory->sites.count, &site, err) < 0 ||
        request_index(request, "least_site", inventory->sites.count, &least_site, err) < 0)
        return NULL;
    const struct memory_block *all = inventory->heap->blocks.items;
    LIST(const struct memory_block *) found = {0};
    LIST_EACH (block, &inventory->heap->blocks) {
        uint32_t own_site = inventory->site_of[block - all];
        if (change_of(block, moments) > 0 && (site == NO_INDEX ? own_site >= least_site : own_site == site))
            *LIST_APPEND(&found) = block;
    }
    rows_sort(found.items, found.count, sizeof(void *), compare_blocks);
    json_t *rows = json_array();
    for (size_t i = 0; i < found.count && i < MAX_BLOCKS; i++)
        json_array_append_new(rows, block_json(inventory, found.items[i] - all));
    free(found.items);
    return json_pack("{sI so}", "count", (json_int_t)found.count, "rows", rows);
}

struct stack {
    int64_t bytes;
    bool is_needed;
    uint32_t flame_node;
};

/* The first is for blocks without a stack. */
static size_t place_of(const struct native_tree *stacks, const struct native_node *node) {
    return node ? node - stacks->nodes.items + 1 : 0;
}

json_t *bytes_flame_reply(struct request *request, const struct heap_inventory *inventory,
                          struct error *err) {
    struct moments moments;
    if (read_moments(request, inventory, &moments, err) < 0)
        return NULL;
    const struct native_tree *all = inventory->stacks;
    AUTO_FREE struct stack *stacks = must_calloc(all->nodes.count + 1, sizeof *stacks);
    LIST_EACH (block, &inventory->heap->blocks)
        if (change_of(block, moments))
            stacks[place_of(all, native_tree_find(all, block->stack_id))].bytes +=
                change_of(block, moments) * block->bytes;
    for (size_t i = all->nodes.count; i > 0; i--) {
        stacks[i].is_needed |= stacks[i].bytes > 0;
        stacks[place_of(all, all->nodes.items[i - 1].parent)].is_needed |= stacks[i].is_needed;
    }
    AUTO(flame_tree_free) struct flame_tree tree = {0};
    uint32_t unknown = flame_tree_frame(&tree, &(struct code_line){.function = "[no stack]"}, "mark");
    flame_tree_add(&tree, flame_tree_child(&tree, 0, unknown), stacks[0].bytes);
    LIST_EACH (node, &all->nodes) {
        struct stack *stack = &stacks[place_of(all, node)];
        if (!stack->is_needed)
            continue;
        uint32_t frame =
            flame_tree_frame(&tree, &node->code, labels_text(&native_frame_kind_labels, node->row.kind));
        stack->flame_node = flame_tree_child(&tree, stacks[place_of(all, node->parent)].flame_node, frame);
        flame_tree_add(&tree, stack->flame_node, stack->bytes);
    }
    return flame_tree_json(&tree, MAX_FLAME_NODES, "total_bytes");
}
