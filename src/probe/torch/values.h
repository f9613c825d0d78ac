#pragma once

/* c10::IValue and c10::TensorImpl, read in place: libtorch's own helpers allocate for every input. The
 * layouts are those of ATen/core/ivalue.h and c10/core/TensorImpl.h, checked against the job's libtorch. */

#include "probe/torch/record_function.h"
#include "wire/torch.h"

struct value {
    union {
        int64_t number;
        const void *object;
        bool flag;
    };
    uint32_t tag;
};

struct value_list {
    const struct value *items;
    size_t count;
};

enum { TAG_TENSOR = 1, TAG_DOUBLE = 3, TAG_INT = 5 };
/* Releases add tags after TAG_INT, so these count from the list's. */
enum { TAG_BOOL = -4, TAG_TUPLE = -3, TAG_STRING = -2, TAG_LIST = 0, TAG_OBJECT = 6, TAG_CAPSULE = 9 };

enum { INLINE_DIMENSIONS = 5, POLICY_CUSTOM_STRIDES = 1, POLICY_CUSTOM_SIZES = 2 };

/* A TensorImpl from its sizes on. */
struct tensor_tail {
    size_t dimensions;
    union {
        int64_t inline_sizes[2 * INLINE_DIMENSIONS]; /* and strides */
        const int64_t *outside_sizes;
    };
    int64_t storage_offset, elements;
    uint16_t type;
    uint8_t device[3]; /* an optional */
    uint8_t flags, other_flags : 2, policy : 2;
};

struct value_layout {
    bool (*is_tensor_list)(const struct value *value);
    const void *undefined_tensor, *sparse_class, *group_class;
    const char *const *(*group_name)(const void *group); /* NULL before 2.3 */
    bool are_known;
    int list_tag;
    size_t header_words; /* of whatever is reference-counted */
    size_t tail_word, device_byte;
    uint8_t type_bytes[TORCH_TYPES];
};

extern struct value_layout values;

enum values_verdict { VALUES_KNOWN, VALUES_UNKNOWN, VALUES_NOT_READY };

/* Learns the layouts. `fault_ret` is set to what was not recognised. */
enum values_verdict values_verify(void *libtorch, const char **fault_ret);
/* Once in each capture. */
void values_send_type_names(void);

static inline bool value_is(const struct value *value, int tag_from_list) {
    return (int)value->tag == values.list_tag + tag_from_list;
}

static inline struct value_list vector_at(const void *object, size_t word) {
    const struct value *first = pointer_at(object, word), *end = pointer_at(object, word + 1);
    return (struct value_list){first, end - first};
}

static inline struct value_list value_items(const struct value *list) {
    return vector_at(list->object, values.header_words);
}

static inline struct value_list inputs_of(const void *function) {
    return (struct value_list){pointer_at(function, record_function.inputs),
                               word_at(function, record_function.inputs + 1)};
}

/* NULL unless it is a tensor that is defined. */
static inline const struct tensor_tail *value_tensor(const struct value *value) {
    if (value->tag != TAG_TENSOR || value->object == values.undefined_tensor)
        return NULL;
    return (const void *)((const uint64_t *)value->object + values.tail_word);
}

/* A nested or symbolic tensor has no plain numbers for sizes. */
static inline bool tensor_is_plain(const struct tensor_tail *tensor) {
    return tensor->policy < POLICY_CUSTOM_SIZES && tensor->type < TORCH_TYPES;
}
