#include "store/flops/formulas.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_DIMENSIONS 8
/* Sums and products of a few such numbers stay far from overflow. */
#define MAX_SIZE (INT64_C(1) << 40)
#define MAX_FLOPS 1e18

#define SDPA "aten::_scaled_dot_product_"

/* Only operators that do the work: linear, matmul, conv2d and the like call one of these. */
const struct counted_operator counted_operators[] = {
    {"aten::mm", FORMULA_PRODUCT, .first = 0},
    {"aten::bmm", FORMULA_PRODUCT, .first = 0},
    {"aten::mv", FORMULA_PRODUCT, .first = 0},
    {"aten::dot", FORMULA_PRODUCT, .first = 0},
    {"aten::_int_mm", FORMULA_PRODUCT, .first = 0},
    {"aten::_scaled_mm", FORMULA_PRODUCT, .first = 0},
    {"aten::_scaled_mm_v2", FORMULA_PRODUCT, .first = 0},
    {"aten::_grouped_mm", FORMULA_PRODUCT, .first = 0},
    {"aten::_scaled_grouped_mm", FORMULA_PRODUCT, .first = 0},
    {"aten::_scaled_grouped_mm_v2", FORMULA_PRODUCT, .first = 0},
    {"aten::addmm", FORMULA_PRODUCT, .first = 1},
    {"aten::addmm_", FORMULA_PRODUCT, .first = 1},
    {"aten::_addmm_activation", FORMULA_PRODUCT, .first = 1},
    {"aten::addmv", FORMULA_PRODUCT, .first = 1},
    {"aten::addmv_", FORMULA_PRODUCT, .first = 1},
    {"aten::addbmm", FORMULA_PRODUCT, .first = 1},
    {"aten::addbmm_", FORMULA_PRODUCT, .first = 1},
    {"aten::baddbmm", FORMULA_PRODUCT, .first = 1},
    {"aten::baddbmm_", FORMULA_PRODUCT, .first = 1},
    {"aten::convolution", FORMULA_CONVOLUTION, .first = 0},
    {"aten::convolution_backward", FORMULA_CONVOLUTION_BACKWARD, .first = 1},
    {SDPA "flash_attention", FORMULA_ATTENTION, 0, 4, true},
    {SDPA "flash_attention_backward", FORMULA_ATTENTION_BACKWARD, 1, 11, true},
    {SDPA "flash_attention_for_cpu", FORMULA_ATTENTION, 0, 4, false},
    {SDPA "flash_attention_for_cpu_backward", FORMULA_ATTENTION_BACKWARD, 1, 7, false},
    {SDPA "efficient_attention", FORMULA_ATTENTION, 0, 6, false},
    {SDPA "efficient_attention_backward", FORMULA_ATTENTION_BACKWARD, 1, 11, false},
    {SDPA "cudnn_attention", FORMULA_ATTENTION, 0, 6, false},
    {SDPA "cudnn_attention_backward", FORMULA_ATTENTION_BACKWARD, 1, 14, false},
    {SDPA "fused_attention_overrideable", FORMULA_ATTENTION, 0, 5, false},
    {SDPA "fused_attention_overrideable_backward", FORMULA_ATTENTION_BACKWARD, 1, 13, false},
    {0},
};

/* The places of a convolution's settings. Its backward has each one later. */
enum { STRIDE = 3, PADDING, DILATION, TRANSPOSED, GROUPS = 8, OUTPUT_MASK };

struct inputs {
    const json_t *dims, *types, *strides, *values;
};

/* A tensor's sizes, or a list's items. There are none if they cannot be read. */
struct numbers {
    int64_t at[MAX_DIMENSIONS];
    size_t count;
};

/* A sparse tensor has sizes and no strides, and its sizes do not tell the work. */
static struct numbers dense_shape(const struct inputs *inputs, size_t place) {
    const json_t *dims = json_array_get(inputs->dims, place),
                 *strides = json_array_get(inputs->strides, place);
    struct numbers shape = {.count = json_array_size(dims)};
    if (shape.count > MAX_DIMENSIONS || (strides && !json_array_size(strides)))
        return (struct numbers){0};
    for (size_t i = 0; i < shape.count; i++) {
        shape.at[i] = json_integer_value(json_array_get(dims, i));
        if (!json_is_integer(json_array_get(dims, i)) || shape.at[i] < 0 || shape.at[i] > MAX_SIZE)
            return (struct numbers){0};
    }
    return shape;
}

/* From a text such as "2", "False" or "[1, 1]". */
static struct numbers setting(const struct inputs *inputs, size_t place) {
    struct numbers list = {0};
    const char *at = json_string_value(json_array_get(inputs->values, place));
    while (at && *(at += strspn(at, "[], "))) {
        char *end;
        int64_t number = strtoll(at, &end, 10);
        size_t length = *at == 'T' || *at == 'F' ? strcspn(at, "], ") : (size_t)(end - at);
        if (!length || number < 0 || number > INT32_MAX >> 11 || list.count == MAX_DIMENSIONS)
            return (struct numbers){0};
        list.at[list.count++] = *at == 'T' ? 1 : number;
        at += length;
    }
    return list;
}

static int64_t multiply(int64_t left, int64_t right) {
    return (double)left * (double)right < MAX_FLOPS ? left * right : (int64_t)MAX_FLOPS;
}

static int64_t product_of(const struct numbers *numbers, size_t from, size_t to) {
    int64_t product = 1;
    for (size_t i = from; i < to; i++)
        product = multiply(product, numbers->at[i]);
    return product;
}

static int64_t product_flops(const struct product_sizes *sizes) {
    return multiply(multiply(2 * sizes->batch, sizes->m), multiply(sizes->n, sizes->k));
}

/* In a grouped product, a matrix that meets a batch of them is cut into one part for each. */
static bool count_product(const struct inputs *inputs, size_t first, struct arithmetic *work) {
    struct numbers left = dense_shape(inputs, first), right = dense_shape(inputs, first + 1);
    if (!left.count || left.count > 3 || !right.count || right.count > 3 ||
        left.at[left.count - 1] != right.at[right.count == 3])
        return false;
    const char *type = json_string_value(json_array_get(inputs->types, first));
    work->sizes = (struct product_sizes){
        .batch = left.count == 3 && right.count == 3 ? left.at[0] : 1,
        .m = left.count > 1 ? left.at[left.count - 2] : 1,
        .n = right.count > 1 ? right.at[right.count - 1] : 1,
        .k = left.at[left.count - 1] * (type && strstr(type, "Float4_e2m1fn_x2") ? 2 : 1),
    };
    work->flops = product_flops(&work->sizes);
    return true;
}

/* One number stands for all axes. */
static int64_t on_axis(const struct numbers *list, size_t axis) {
    return list->at[list->count == 1 ? 0 : axis];
}

/* Each weight is used once for each position of the output, or of the input if it is transposed. */
static bool count_convolution(const struct inputs *inputs, size_t first, struct arithmetic *work) {
    struct numbers image = dense_shape(inputs, first), weights = dense_shape(inputs, first + 1);
    struct numbers stride = setting(inputs, first + STRIDE), padding = setting(inputs, first + PADDING),
                   dilation = setting(inputs, first + DILATION), groups = setting(inputs, first + GROUPS),
                   transposed = setting(inputs, first + TRANSPOSED);
    if (image.count < 3 || weights.count != image.count || !padding.count || !dilation.count ||
        !transposed.count || !groups.at[0])
        return false;
    int64_t positions = image.at[0];
    for (size_t axis = 0; axis < image.count - 2; axis++) {
        int64_t size = image.at[axis + 2], reach = on_axis(&dilation, axis) * (weights.at[axis + 2] - 1) + 1;
        int64_t room = size + 2 * on_axis(&padding, axis) - reach;
        if (!transposed.at[0] && (room < 0 || !on_axis(&stride, axis)))
            return false;
        positions = multiply(positions, transposed.at[0] ? size : room / on_axis(&stride, axis) + 1);
    }
    work->sizes = (struct product_sizes){groups.at[0], positions, weights.at[0] / groups.at[0],
                                         product_of(&weights, 1, weights.count)};
    work->flops = product_flops(&work->sizes);
    return true;
}

/* The gradients of the image and of the weights each take as much as the forward pass. */
static bool count_convolution_backward(const struct inputs *inputs, size_t first, struct arithmetic *work) {
    struct numbers wanted = setting(inputs, first + OUTPUT_MASK);
    if (wanted.count != 3 || !count_convolution(inputs, first, work))
        return false;
    work->flops *= !!wanted.at[0] + !!wanted.at[1];
    return true;
}

/* The pairs of a query and a key that a causal mask leaves. */
static int64_t causal_pairs(int64_t queries, int64_t keys, bool ends_right) {
    int64_t side = MIN(queries, keys), triangle = multiply(side, side + 1);
    int64_t beside = multiply(side, (ends_right ? keys : queries) - side);
    return triangle < MAX_FLOPS ? triangle / 2 + beside : triangle;
}

/* Forward: scores and output. Backward: scores again, and the gradients of scores, values, queries and keys.
 */
static bool count_attention(const struct inputs *inputs, const struct counted_operator *op,
                            struct arithmetic *work) {
    struct numbers query = dense_shape(inputs, op->first), key = dense_shape(inputs, op->first + 1),
                   value = dense_shape(inputs, op->first + 2), causal = setting(inputs, op->causal);
    if (query.count != 4 || key.count != 4 || value.count != 4 || causal.count != 1)
        return false;
    struct product_sizes sizes = work->sizes =
        (struct product_sizes){product_of(&query, 0, 2), query.at[2], key.at[2], query.at[3]};
    int64_t pairs = causal.at[0]
                        ? causal_pairs(sizes.m, sizes.n, op->mask_ends_right && work->place != PLACE_HOST)
                        : multiply(sizes.m, sizes.n);
    int64_t width = op->formula == FORMULA_ATTENTION ? sizes.k + value.at[3] : 3 * sizes.k + 2 * value.at[3];
    work->flops = multiply(multiply(2 * sizes.batch, pairs), width);
    return true;
}

static enum number_type type_of(const char *name) {
    static const char *const names[NUMBER_TYPE_COUNT] = {
        [NUMBER_FLOAT64] = "double",         [NUMBER_FLOAT32] = "float",    [NUMBER_FLOAT16] = "c10::Half",
        [NUMBER_BFLOAT16] = "c10::BFloat16", [NUMBER_INT8] = "signed char",
    };
    for (size_t type = 0; name && type < COUNT_OF(names); type++)
        if (names[type] && strcmp(name, names[type]) == 0)
            return type;
    return name && strstr(name, "Float8_") ? NUMBER_FLOAT8 : NUMBER_OTHER;
}

static enum tensor_place place_of(const json_t *args) {
    const char *device = json_string_value(json_object_get(args, "Input device"));
    if (json_is_false(json_object_get(args, "finished")) || (device && strcmp(device, "meta") == 0))
        return PLACE_NOWHERE;
    return !device ? PLACE_UNKNOWN : strcmp(device, "cpu") == 0 ? PLACE_HOST : PLACE_DEVICE;
}

struct arithmetic arithmetic_of(const struct counted_operator *op, const json_t *args) {
    const json_t *dims = json_object_get(args, "Input Dims");
    struct inputs inputs = {dims ? dims : json_object_get(args, "Input dims"),
                            json_object_get(args, "Input type"), json_object_get(args, "Input Strides"),
                            json_object_get(args, "Concrete Inputs")};
    const char *type = json_string_value(json_array_get(inputs.types, op->first));
    struct arithmetic none = {.data_type = type_of(type), .place = place_of(args)}, work = none;
    /* A product of complex numbers takes several real ones, and how many is the library's choice. */
    if (type && strstr(type, "complex"))
        return none;
    if (op->formula == FORMULA_PRODUCT)
        work.is_counted = count_product(&inputs, op->first, &work);
    else if (op->formula == FORMULA_CONVOLUTION)
        work.is_counted = count_convolution(&inputs, op->first, &work);
    else if (op->formula == FORMULA_CONVOLUTION_BACKWARD)
        work.is_counted = count_convolution_backward(&inputs, op->first, &work);
    else
        work.is_counted = count_attention(&inputs, op, &work);
    return work.is_counted && work.flops < MAX_FLOPS ? work : none;
}

enum arithmetic_kind arithmetic_kind_of(const struct counted_operator *op) {
    return op->formula == FORMULA_PRODUCT    ? ARITHMETIC_PRODUCT
           : op->formula < FORMULA_ATTENTION ? ARITHMETIC_CONVOLUTION
                                             : ARITHMETIC_ATTENTION;
}
