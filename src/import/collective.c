#include "import/collective.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <jansson.h>
#include <string.h>

#define PARAM_COMMS "record_param_comms"

/* Spans whose name goes on with the operation. A backend's span has the tensors that travel as its inputs;
 * an operator has them first. */
static const struct span_family {
    const char *prefix;
    bool all_inputs_travel;
} span_families[] = {
    {"nccl:", true}, {"gloo:", true}, {"mpi:", true}, {"symm_mem::", false}, {"vllm::all_", false},
};

/* As "dtype" spells them, and then as "Input type" does. */
static const struct {
    int64_t bytes;
    const char *names[8];
} data_types[] = {
    {1, {"Byte", "Char", "Bool", "unsigned char", "signed char", "bool"}},
    {2, {"Half", "BFloat16", "Short", "UInt16", "c10::Half", "c10::BFloat16", "short", "short int"}},
    {4, {"Float", "Int", "UInt32", "float", "int", "unsigned int"}},
    {8, {"Double", "Long", "UInt64", "ComplexFloat", "double", "long", "long int", "c10::complex<float>"}},
    {16, {"ComplexDouble", "c10::complex<double>"}},
};

struct args {
    const char *text;
    size_t size;
};

static const struct span_family *family_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(span_families); i++)
        if (text_starts_with(name, span_families[i].prefix))
            return &span_families[i];
    return NULL;
}

bool collective_name_is_likely(const char *name) {
    return family_of(name) || strcmp(name, PARAM_COMMS) == 0 || strcasestr(name, "nccl") ||
           strcasestr(name, "rccl");
}

/* Parses one value only: most of an event's arguments are of no use here, and no two events' are equal.
 * The key comes with its quotes, which cannot stand bare within a string. */
static json_t *value_of(struct args args, const char *key) {
    const char *at = args.text ? memmem(args.text, args.size, key, strlen(key)) : NULL;
    if (!at)
        return NULL;
    const char *end = args.text + args.size;
    for (at += strlen(key); at < end && strchr(" \t\r\n", *at);)
        at++;
    if (at == end || *at++ != ':')
        return NULL;
    return json_loadb(at, end - at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
}

/* Negative if there is none. */
static int64_t number_of(struct args args, const char *key) {
    json_auto_t *value = value_of(args, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

/* A list comes as a string or as itself. An empty one says nothing. */
static uint32_t name_of(struct sink *sink, struct args args, const char *key) {
    json_auto_t *value = value_of(args, key);
    AUTO_FREE char *dumped =
        json_is_array(value) || json_is_integer(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    const char *text = dumped ? dumped : json_string_value(value);
    return text && *text && strcmp(text, "[]") != 0 ? sink_text(sink, text) : 0;
}

static int64_t element_bytes(const char *type) {
    if (!type)
        return 0;
    for (size_t i = 0; i < COUNT_OF(data_types); i++)
        for (size_t j = 0; j < COUNT_OF(data_types[i].names) && data_types[i].names[j]; j++)
            if (strcmp(type, data_types[i].names[j]) == 0)
                return data_types[i].bytes;
    return strstr(type, "Float8_") ? 1 : 0;
}

static int64_t product_or_zero(int64_t left, int64_t right) {
    int64_t product;
    return left < 0 || right < 0 || __builtin_mul_overflow(left, right, &product) ? 0 : product;
}

static void read_inputs(struct sink *sink, struct args args, bool all, struct collective_spec_row *spec) {
    json_auto_t *shapes = value_of(args, "\"Input Dims\"");
    json_auto_t *types = value_of(args, "\"Input type\"");
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(shapes) && (all || i == 0); i++) {
        const json_t *shape = json_array_get(shapes, i);
        int64_t bytes = json_is_array(shape) ? element_bytes(json_string_value(json_array_get(types, i))) : 0;
        if (!bytes)
            return;
        for (size_t j = 0; j < json_array_size(shape); j++)
            bytes = product_or_zero(bytes, json_integer_value(json_array_get(shape, j)));
        if (__builtin_add_overflow(total, bytes, &total))
            return;
    }
    spec->in_bytes = total;
    spec->data_type = total ? sink_text(sink, json_string_value(json_array_get(types, 0))) : 0;
}

/* PyTorch shortens a long list with "...", which leaves its length unknown. */
static uint32_t count_ranks(const char *list) {
    if (*list != '[' || strstr(list, "..."))
        return 0;
    uint32_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static void read_metadata(struct sink *sink, struct args args, struct collective_spec_row *spec) {
    spec->data_type = name_of(sink, args, "\"dtype\"");
    int64_t element = spec->data_type ? element_bytes(sink_name_text(sink, spec->data_type)) : 0;
    spec->in_bytes = product_or_zero(element, number_of(args, "\"In msg nelems\""));
    spec->out_bytes = product_or_zero(element, number_of(args, "\"Out msg nelems\""));
    spec->group = name_of(sink, args, "\"Process Group Name\"");
    spec->group_ranks = name_of(sink, args, "\"Process Group Ranks\"");
    int64_t size = number_of(args, "\"Group size\""), sequence = number_of(args, "\"Seq\"");
    if (size > 0 && size <= UINT32_MAX)
        spec->group_size = size;
    else if (spec->group_ranks)
        spec->group_size = count_ranks(sink_name_text(sink, spec->group_ranks));
    spec->sequence = sequence >= 0 && sequence < INT64_MAX ? sequence + 1 : 0;
}

uint32_t collective_of_event(struct sink *sink, uint32_t name, const char *args_text, size_t args_size) {
    struct args args = {args_text, args_size};
    const struct span_family *family = family_of(sink_name_text(sink, name));
    struct collective_spec_row spec = {.operation = name_of(sink, args, "\"Collective name\"")};
    if (spec.operation) {
        if (strcmp(sink_name_text(sink, spec.operation), "wait") == 0)
            return 0;
        read_metadata(sink, args, &spec);
    } else if (family) {
        spec.operation = name;
        read_inputs(sink, args, family->all_inputs_travel, &spec);
    } else if (strcmp(sink_name_text(sink, name), PARAM_COMMS) == 0) {
        read_inputs(sink, args, false, &spec);
    }
    return spec.operation || spec.in_bytes ? sink_collective(sink, spec) : 0;
}
