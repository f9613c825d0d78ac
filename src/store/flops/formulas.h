#pragma once

/* The floating-point operations of PyTorch's operators, from the arguments that its profiler gives them.
 * A multiplication and an addition are two. */

#include "store/flops/rows.h"

#include <jansson.h>

enum formula {
    FORMULA_PRODUCT,
    FORMULA_CONVOLUTION,
    FORMULA_CONVOLUTION_BACKWARD,
    FORMULA_ATTENTION,
    FORMULA_ATTENTION_BACKWARD,
};

struct counted_operator {
    const char *name;
    enum formula formula;
    uint8_t first;        /* the place among its inputs of the left matrix, the image or the query */
    uint8_t causal;       /* that of attention's flag */
    bool mask_ends_right; /* on a GPU, a causal mask's diagonal ends at the last key, not starts at the first
                           */
};

/* It ends with a null name. */
extern const struct counted_operator counted_operators[];

enum tensor_place { PLACE_UNKNOWN, PLACE_HOST, PLACE_DEVICE, PLACE_NOWHERE };

struct arithmetic {
    struct product_sizes sizes;
    int64_t flops;
    enum number_type data_type;
    enum tensor_place place; /* nowhere for meta and fake tensors, and for a call that never ended */
    bool is_counted;
};

/* `args` may be any JSON, or NULL. */
struct arithmetic arithmetic_of(const struct counted_operator *op, const json_t *args);
enum arithmetic_kind arithmetic_kind_of(const struct counted_operator *op);
