#include "record/cpu/stack_table.h"

#include "observe/io/syscalls.h"

/* Keeps the recorder's memory, and a report's, flat. Past the first, a new stack keeps only its innermost
 * frame; past the second, not even that. */
#define MAX_WHOLE_NODES 400000
#define MAX_NODES 500000
#define MAX_FUNCTIONS 200000

static const char *const mark_names[] = {
    [MARK_CUT] = "[outer frames cut]",
    [MARK_FAILED] = NATIVE_MARK_FAILED,
    [MARK_GUESSED] = "[caller guessed]",
    [MARK_GENERATED] = NATIVE_MARK_GENERATED,
    [MARK_INNER_PYTHON] = NATIVE_MARK_INNER_PYTHON,
    [MARK_TOO_MANY] = "[too many stacks]",
};

struct function_key {
    uint32_t kind, binary;
    uint64_t number;
};

struct node_key {
    uint32_t parent, function;
    int32_t line;
};

/* `fresh` gets the record to fill in if the function is new, and else NULL. 0 if there is no room. */
static uint32_t find_function(struct stack_table *table, struct function_key key,
                              struct function_record **fresh) {
    *fresh = NULL;
    uint32_t id = intern_find(&table->functions, &key, sizeof key);
    if (id || (table->functions.keys.count >= MAX_FUNCTIONS && key.kind != NATIVE_FRAME_MARK))
        return id;
    *fresh = &record_add(table->records, RECORD_FUNCTION)->function;
    (*fresh)->kind = key.kind;
    return intern_add(&table->functions, &key, sizeof key, NULL);
}

static uint32_t find_mark(struct stack_table *table, enum stack_mark mark) {
    struct function_record *fresh;
    uint32_t id = find_function(table, (struct function_key){NATIVE_FRAME_MARK, 0, mark}, &fresh);
    if (fresh)
        fresh->name = must_strdup(mark_names[mark]);
    return id;
}

static uint32_t find_node(struct stack_table *table, struct node_key key) {
    bool is_new;
    uint32_t id = intern_add(&table->nodes, &key, sizeof key, &is_new);
    if (is_new)
        record_add(table->records, RECORD_NODE)->node = (struct native_stack_row){
            .id = id, .parent_id = key.parent, .function = key.function, .line = key.line};
    return id;
}

static uint32_t add_node(struct stack_table *table, struct node_key key) {
    if (key.function && table->nodes.keys.count < MAX_WHOLE_NODES)
        return find_node(table, key);
    uint32_t id = intern_find(&table->nodes, &key, sizeof key);
    if (id)
        return id;
    key.parent = find_node(table, (struct node_key){.function = find_mark(table, MARK_TOO_MANY)});
    if (key.function && table->nodes.keys.count < MAX_NODES)
        return find_node(table, key);
    return intern_find(&table->nodes, &key, sizeof key) ?: key.parent;
}

uint32_t stack_add_mark(struct stack_table *table, uint32_t parent, enum stack_mark mark) {
    return add_node(table, (struct node_key){parent, find_mark(table, mark), 0});
}

uint32_t stack_add_native(struct stack_table *table, uint32_t parent, const struct native_frame *frame) {
    if (frame->has_guessed_caller)
        parent = stack_add_mark(table, parent, MARK_GUESSED);
    if (!frame->binary)
        return stack_add_mark(table, parent, MARK_GENERATED);
    struct function_record *fresh;
    uint32_t id = find_function(
        table, (struct function_key){NATIVE_FRAME_CODE, frame->binary->id, frame->function}, &fresh);
    if (fresh) {
        fresh->binary = frame->binary;
        fresh->address = frame->function;
    }
    return add_node(table, (struct node_key){parent, id, 0});
}

uint32_t stack_add_python(struct stack_table *table, uint32_t parent, const struct python_sampler *sampler,
                          struct python_frame frame) {
    struct function_record *fresh;
    uint32_t id =
        find_function(table, (struct function_key){NATIVE_FRAME_PYTHON, 0, frame.function_id}, &fresh);
    if (fresh) {
        python_sampler_describe(sampler, &frame);
        fresh->name = must_strdup(frame.function);
        fresh->file = must_strdup(frame.file);
    }
    return add_node(table, (struct node_key){parent, id, frame.line});
}

uint32_t stack_add_system_call(struct stack_table *table, uint32_t parent, int call) {
    struct function_record *fresh;
    uint32_t id =
        find_function(table, (struct function_key){NATIVE_FRAME_SYSTEM_CALL, 0, (uint32_t)call}, &fresh);
    if (fresh)
        fresh->name = must_format("[%s]", call < 0 ? "page fault or stop" : syscall_name(call).text);
    return add_node(table, (struct node_key){parent, id, 0});
}

void stack_table_free(struct stack_table *table) {
    intern_free(&table->functions);
    intern_free(&table->nodes);
}
