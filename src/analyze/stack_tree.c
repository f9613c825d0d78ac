#include "analyze/stack_tree.h"

#include "store/cursor.h"
#include "store/rows.h"

#include <stdlib.h>
#include <string.h>

enum { UNSEEN, ON_PATH, RESOLVED };

const char *library_relative_path(const char *file) {
    static const char *const roots[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                        "/lib64/python3", "/torchinductor_"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = strstr(file, roots[i]);
        const char *slash = root ? strchr(root + strlen(roots[i]) - 1, '/') : NULL;
        if (slash)
            return slash + 1;
    }
    /* Frozen and generated code, but not what `python -c` or a prompt runs. */
    return file[0] == '<' && strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0 ? file : NULL;
}

static int compare_ids(const void *left, const void *right) {
    return compare_numbers(((const struct stack_node *)left)->id, ((const struct stack_node *)right)->id);
}

static struct stack_node *find_node(const struct stack_tree *tree, uint32_t id) {
    struct stack_node key = {.id = id};
    if (!id || !tree->nodes.count)
        return NULL;
    return bsearch(&key, tree->nodes.items, tree->nodes.count, sizeof key, compare_ids);
}

const struct stack_node *stack_tree_find(const struct stack_tree *tree, uint32_t id) {
    return find_node(tree, id);
}

/* Sets `parent` and `user`, and cuts any loop that a damaged file holds. */
static void link_nodes(struct stack_tree *tree) {
    LIST(struct stack_node *) path = {0};
    LIST_EACH (start, &tree->nodes) {
        for (struct stack_node *node = start; node && node->visit == UNSEEN; node = node->parent) {
            node->visit = ON_PATH;
            *LIST_APPEND(&path) = node;
            struct stack_node *parent = find_node(tree, node->parent_id);
            node->parent = parent && parent->visit != ON_PATH ? parent : NULL;
        }
        while (path.count) {
            struct stack_node *node = path.items[--path.count];
            node->visit = RESOLVED;
            if (!library_relative_path(node->code.file))
                node->user = node;
            else if (node->parent)
                node->user = node->parent->user;
        }
    }
    free(path.items);
}

int stack_tree_load(struct stack_tree *tree, struct profile *profile, size_t process,
                    const struct names *names, struct error *err) {
    struct row_list rows = {0};
    int status = cursor_load(profile, process, TABLE_PYTHON_STACKS, &rows, err);
    for (EACH_ROW(const struct python_stack_row, row, &rows))
        *LIST_APPEND(&tree->nodes) = (struct stack_node){
            .id = row->id,
            .parent_id = row->parent_id,
            .function_name = row->function,
            .file_name = row->file,
            .first_line = row->first_line,
            .code = {names_text(names, row->function), names_text(names, row->file), row->line},
        };
    free(rows.items);
    rows_sort(tree->nodes.items, tree->nodes.count, sizeof *tree->nodes.items, compare_ids);
    link_nodes(tree);
    return status;
}

struct line_key {
    uint32_t function_name, file_name;
    int32_t line;
};

struct line_pair {
    struct line_key outer;
    struct python_line line;
};

static struct line_key key_of(const struct stack_node *node) {
    return (struct line_key){node->function_name, node->file_name, node->code.line};
}

void line_tally_add(struct line_tally *tally, const struct stack_node *stack, int64_t samples,
                    int64_t total_ns, int64_t on_cpu_ns) {
    if (!stack)
        return;
    struct line_key key[] = {key_of(stack->user ? stack->user : stack), key_of(stack)};
    struct line_pair *pair = TALLY_ROW(&tally->pairs, struct line_pair, key);
    pair->outer = key[0];
    pair->line.user = stack->user ? stack->user->code : (struct code_line){0};
    pair->line.innermost = stack->code;
    pair->line.samples += samples;
    pair->line.total_ns += total_ns;
    pair->line.on_cpu_ns += on_cpu_ns;
}

static int compare_lines(const void *left, const void *right) {
    const struct python_line *a = left, *b = right;
    int order = compare_numbers(b->total_ns, a->total_ns);
    order = order ? order : strcmp(a->innermost.file, b->innermost.file);
    order = order ? order : compare_numbers(a->innermost.line, b->innermost.line);
    return order ? order : compare_numbers(a->user.line, b->user.line);
}

struct row_list line_tally_finish(struct line_tally *tally) {
    struct tally lines = {0};
    for (EACH_ROW(const struct line_pair, pair, &tally->pairs.rows)) {
        struct python_line *line = TALLY_ROW(&lines, struct python_line, pair->outer);
        if (!line->innermost.function || pair->line.total_ns > line->innermost_ns) {
            line->user = pair->line.user;
            line->innermost = pair->line.innermost;
            line->innermost_ns = pair->line.total_ns;
        }
        line->samples += pair->line.samples;
        line->total_ns += pair->line.total_ns;
        line->on_cpu_ns += pair->line.on_cpu_ns;
    }
    tally_free(&tally->pairs);
    struct row_list rows = tally_take_rows(&lines);
    rows_sort(rows.items, rows.count, sizeof(struct python_line), compare_lines);
    return rows;
}

struct python_line line_tally_finish_top(struct line_tally *tally, int64_t *all_samples_ret) {
    struct row_list lines = line_tally_finish(tally);
    *all_samples_ret = 0;
    for (EACH_ROW(const struct python_line, line, &lines))
        *all_samples_ret += line->samples;
    struct python_line top = lines.count ? *(struct python_line *)lines.items : (struct python_line){0};
    free(lines.items);
    return top;
}
