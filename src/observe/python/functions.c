#include "observe/python/functions.h"

#include "observe/python/text.h"

struct function_key {
    int first_line;
    uint32_t file_offset;
    char names[2 * PYTHON_TEXT_SIZE];
};

static size_t make_key(struct function_key *key, const char *name, const char *file, int first_line) {
    size_t name_size = strlen(name) + 1, file_size = strlen(file) + 1;
    key->first_line = first_line;
    key->file_offset = (uint32_t)name_size;
    memcpy(key->names, name, name_size);
    memcpy(key->names + name_size, file, file_size);
    return offsetof(struct function_key, names) + name_size + file_size;
}

static uint32_t add_mark(struct intern_table *functions, const char *name) {
    struct function_key key;
    return intern_add(functions, &key, make_key(&key, name, "", 0), NULL);
}

uint32_t python_functions_add(struct intern_table *functions, const char *name, const char *file,
                              int first_line) {
    struct function_key key;
    size_t size = make_key(&key, name, file, first_line);
    if (functions->bytes_used + functions->keys.count * sizeof(struct intern_key) <
        PYTHON_FUNCTIONS_MAX_BYTES)
        return intern_add(functions, &key, size, NULL);
    uint32_t known = intern_find(functions, &key, size);
    return known ? known : add_mark(functions, "[too many functions]");
}

void python_functions_describe(const struct intern_table *functions, struct python_frame *frame) {
    const uint8_t *key = intern_key(functions, frame->function_id);
    frame->first_line = int_at(key, offsetof(struct function_key, first_line));
    frame->function = (const char *)key + offsetof(struct function_key, names);
    frame->file = frame->function + int_at(key, offsetof(struct function_key, file_offset));
}

uint32_t python_functions_cut_mark(struct intern_table *functions) {
    return add_mark(functions, "[outer frames cut]");
}
