#include "import/pickle/pickle.h"

#include <stdlib.h>
#include <string.h>

struct pickle_items pickle_items(const struct pickle *pickle, pickle_value value, enum pickle_kind kind) {
    struct pickle_node node = pickle_node(pickle, value);
    if (node.kind != kind || !node.count)
        return (struct pickle_items){0};
    return (struct pickle_items){pickle->items.items + node.start, node.count};
}

const char *pickle_text(const struct pickle *pickle, pickle_value value) {
    struct pickle_node node = pickle_node(pickle, value);
    return node.kind == PICKLE_TEXT ? pickle->texts.items + node.start : NULL;
}

int64_t pickle_int(const struct pickle *pickle, pickle_value value, int64_t otherwise) {
    struct pickle_node node = pickle_node(pickle, value);
    return node.kind == PICKLE_INT || node.kind == PICKLE_BOOL ? node.number : otherwise;
}

void pickle_get(const struct pickle *pickle, pickle_value dict, const char *const *keys,
                pickle_value *values) {
    for (size_t k = 0; keys[k]; k++)
        values[k] = 0;
    struct pickle_items pairs = pickle_items(pickle, dict, PICKLE_DICT);
    for (size_t i = 0; i < pairs.count; i += 2) {
        const char *key = pickle_text(pickle, pairs.items[i]);
        for (size_t k = 0; key && keys[k]; k++)
            if (*key == *keys[k] && strcmp(key, keys[k]) == 0)
                values[k] = pairs.items[i + 1];
    }
}

void pickle_free(struct pickle *pickle) {
    free(pickle->nodes.items);
    free(pickle->items.items);
    free(pickle->texts.items);
    *pickle = (struct pickle){0};
}
