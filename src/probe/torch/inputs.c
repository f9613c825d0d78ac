#include "probe/torch/describe.h"

/* As in PyTorch's profiler, a longer list is not spelt out. */
#define MAX_LIST_ITEMS 30
#define MAX_DIMENSIONS 64

/* Each of these has room for one word at least, and returns the end of what it wrote, or NULL. */

static inline uint64_t *add_tensor(const struct value *value, uint64_t *at, const uint64_t *limit) {
    const struct tensor_tail *tensor = value_tensor(value);
    if (!tensor || !tensor_is_plain(tensor) || tensor->dimensions > MAX_DIMENSIONS) {
        *at = torch_input_word(TORCH_INPUT_OTHER, 0, tensor != NULL,
                               tensor ? tensor->device[values.device_byte] : 0, false);
        return at + 1;
    }
    size_t count = tensor->dimensions;
    if (limit - at <= 2 * (ptrdiff_t)count)
        return NULL;
    bool has_strides = !tensor->policy && pointer_at(value->object, 0) != values.sparse_class;
    *at++ = torch_input_word(TORCH_INPUT_TENSOR, count, tensor->type, tensor->device[values.device_byte],
                             has_strides);
    const int64_t *sizes = count <= INLINE_DIMENSIONS ? tensor->inline_sizes : tensor->outside_sizes;
    const int64_t *strides = sizes + (count <= INLINE_DIMENSIONS ? INLINE_DIMENSIONS : count);
    for (size_t i = 0; i < count; i++) {
        at[i] = sizes[i];
        at[count + i] = strides[i];
    }
    return at + (has_strides ? 2 * count : count);
}

/* Between these two tags lie the other numbers: complex, unsigned and symbolic ones. */
static bool is_scalar(const struct value *value) {
    return value->tag >= TAG_DOUBLE && (int)value->tag <= values.list_tag + TAG_BOOL;
}

static inline uint64_t *add_scalars(enum torch_input_kind kind, struct value_list list, uint64_t *at,
                                    const uint64_t *limit) {
    if (limit - at <= (ptrdiff_t)list.count)
        return NULL;
    uint32_t tag = list.count ? list.items->tag : TAG_INT;
    bool are_flags = list.count && value_is(list.items, TAG_BOOL);
    bool are_plain = are_flags || tag == TAG_INT || tag == TAG_DOUBLE;
    for (size_t i = 0; i < list.count; i++) {
        are_plain &= list.items[i].tag == tag;
        at[1 + i] = are_flags ? list.items[i].number & UINT8_MAX : list.items[i].number;
    }
    if (!are_plain) {
        *at = kind == TORCH_INPUT_SCALAR ? TORCH_INPUT_SCALAR : TORCH_INPUT_OTHER;
        return at + 1;
    }
    *at = torch_input_word(kind, list.count,
                           are_flags        ? TORCH_SCALAR_BOOL
                           : tag == TAG_INT ? TORCH_SCALAR_INT
                                            : TORCH_SCALAR_DOUBLE,
                           0, false);
    return at + 1 + list.count;
}

static uint64_t *add_tensors(struct value_list list, uint64_t *head, const uint64_t *limit) {
    uint64_t *at = list.count <= MAX_LIST_ITEMS ? head + 1 : NULL;
    for (size_t i = 0; at && i < list.count; i++)
        at = at < limit ? add_tensor(&list.items[i], at, limit) : NULL;
    *head = torch_input_word(TORCH_INPUT_TENSOR_LIST, at ? list.count : 0, 0, 0, false);
    return at ? at : head + 1;
}

static uint64_t *add_input(const struct value *value, uint64_t *at, const uint64_t *limit) {
    if (value->tag == TAG_TENSOR)
        return add_tensor(value, at, limit);
    if (is_scalar(value))
        return add_scalars(TORCH_INPUT_SCALAR, (struct value_list){value, 1}, at, limit);
    if (value_is(value, TAG_LIST)) {
        struct value_list list = value_items(value);
        if ((!list.count || list.items->tag == TAG_TENSOR) && values.is_tensor_list(value))
            return add_tensors(list, at, limit);
        if (list.count <= MAX_LIST_ITEMS)
            return add_scalars(TORCH_INPUT_SCALAR_LIST, list, at, limit);
    }
    *at = TORCH_INPUT_OTHER;
    return at + 1;
}

uint64_t *inputs_describe(struct value_list inputs, uint64_t *words, const uint64_t *limit) {
    for (size_t i = 0; words && i < inputs.count; i++)
        words = words < limit ? add_input(&inputs.items[i], words, limit) : NULL;
    return words;
}
