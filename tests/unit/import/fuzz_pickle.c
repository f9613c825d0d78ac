/* The pickle parser alone, which is far quicker than fuzz_import. The first byte sets the size of each read.
 */

#include "base/cleanup.h"
#include "import/pickle/pickle.h"

#include <string.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct bytes {
    const uint8_t *at;
    size_t left, step;
};

static ssize_t read_bytes(void *context, void *buffer, size_t size, struct error *err) {
    (void)err;
    struct bytes *bytes = context;
    size = MIN(size, MIN(bytes->left, bytes->step));
    memcpy(buffer, bytes->at, size);
    bytes->at += size;
    bytes->left -= size;
    return (ssize_t)size;
}

static bool is_sound(const struct pickle *pickle, pickle_value value) {
    struct pickle_node node = pickle_node(pickle, value);
    if (node.kind == PICKLE_TEXT)
        return (size_t)node.start + node.count < pickle->texts.count &&
               !pickle_text(pickle, value)[node.count];
    if (node.kind != PICKLE_LIST && node.kind != PICKLE_DICT)
        return true;
    struct pickle_items items = pickle_items(pickle, value, node.kind);
    for (size_t i = 0; i < items.count; i++)
        if (items.items[i] < PICKLE_SMALL_INT && items.items[i] >= pickle->nodes.count)
            return false;
    return (size_t)node.start + node.count <= pickle->items.count &&
           (node.kind == PICKLE_LIST || node.count % 2 == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(pickle_free) struct pickle pickle = {0};
    struct error err = {0};
    int status = pickle_read(&pickle, read_bytes, &(struct bytes){data, size, size ? data[0] + 1 : 1}, &err);
    if (status < 0 ? !*err.message : !is_sound(&pickle, pickle.root))
        abort();
    for (pickle_value value = 0; status == 0 && value < pickle.nodes.count; value++)
        if (!is_sound(&pickle, value))
            abort();
    return 0;
}
