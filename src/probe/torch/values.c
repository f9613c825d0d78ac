#include "probe/torch/values.h"

#include "probe/channel.h"
#include "probe/libraries.h"

#include <assert.h>
#include <dlfcn.h>

#define SPECIMEN_WORDS 128
/* UInt came between 2.6 and 2.8. A tag that is added later may lie anywhere. */
#define OLDEST_LIST_TAG 13
#define NEWEST_LIST_TAG 14
#define TYPE_FLOAT 6
#define DEVICE_META 14
#define TENSOR_CONSTRUCTOR "_ZN3c1010TensorImplC1ENS_14DispatchKeySetEN6caffe28TypeMetaE"
#define UNDEFINED_TENSOR "_ZN3c1019UndefinedTensorImpl10_singletonE"
#define GROUP_NAME "_ZNK4c10d12ProcessGroup12getGroupName"

static_assert(sizeof(struct value) == 16 && offsetof(struct tensor_tail, flags) == 109, "see values.h");

struct value_layout values;

struct numbers {
    const int64_t *first;
    size_t count;
};

/* caffe2::detail::TypeMetaData. Its name is a string view, with the length either first or last. */
struct type_data {
    size_t bytes;
    uint64_t functions_and_id[6];
    union {
        size_t length;
        const char *text;
    } name[2];
};

static struct c10_api {
    bool (*is_int_list)(const struct value *value);
    bool (*is_tensor_list)(const struct value *value);
    const void *(*int_type)(void);
    const void *(*float_type)(void);
    void (*destroy_tensor)(void *tensor);
    struct numbers (*sizes)(const void *tensor);
    struct numbers (*strides)(const void *tensor);
    const struct type_data *(*types)(void);
} c10;

#define AT(member) offsetof(struct c10_api, member)
static const struct library_function functions[] = {
    {"_ZNK3c106IValue9isIntListEv", AT(is_int_list)},
    {"_ZNK3c106IValue12isTensorListEv", AT(is_tensor_list)},
    {"_ZN3c107IntType3getEv", AT(int_type)},
    {"_ZN3c109FloatType3getEv", AT(float_type)},
    {"_ZN3c1010TensorImplD1Ev", AT(destroy_tensor)},
    {"_ZNK3c1010TensorImpl12sizes_customEv", AT(sizes)},
    {"_ZNK3c1010TensorImpl14strides_customEv", AT(strides)},
    {"_ZN6caffe28TypeMeta13typeMetaDatasEv", AT(types)},
    {0},
};

/* A list is a header, a vector of three words, and its elements' type. Every word of the specimen is some
 * type, so libtorch can read it wherever it looks. */
static bool find_list_layout(void) {
    const void *specimen[SPECIMEN_WORDS];
    for (values.header_words = 2; values.header_words <= 3; values.header_words++) {
        for (size_t i = 0; i < SPECIMEN_WORDS; i++)
            specimen[i] = i == values.header_words + 3 ? c10.int_type() : c10.float_type();
        for (values.list_tag = OLDEST_LIST_TAG; values.list_tag <= NEWEST_LIST_TAG; values.list_tag++)
            if (c10.is_int_list(&(struct value){.object = specimen, .tag = values.list_tag}))
                return true;
    }
    return false;
}

static const struct tensor_tail *tail_of(const void *tensor) {
    return (const void *)((const uint64_t *)tensor + values.tail_word);
}

static bool examine_tensor(const uint64_t *specimen) {
    struct numbers sizes = c10.sizes(specimen), strides = c10.strides(specimen);
    values.tail_word = ((uintptr_t)sizes.first - (uintptr_t)specimen) / sizeof *specimen - 1;
    if (values.tail_word >= SPECIMEN_WORDS / 2)
        return false;
    const struct tensor_tail *tensor = tail_of(specimen), *undefined = tail_of(values.undefined_tensor);
    return tensor->dimensions == sizes.count && strides.first == tensor->inline_sizes + INLINE_DIMENSIONS &&
           tensor->elements == 0 && tensor->type == TYPE_FLOAT &&
           tensor->device[values.device_byte] == DEVICE_META && !tensor->policy &&
           undefined->policy == POLICY_CUSTOM_STRIDES && undefined->type < TORCH_TYPES;
}

/* Before 2.2 the device is in PyTorch's own optional, whose flag comes first. */
static bool find_tensor_layout(void *libtorch) {
    void (*construct)(void *tensor, uint64_t dispatch_keys, uint16_t type, uint32_t device) =
        libraries_symbol(libtorch, TENSOR_CONSTRUCTOR "St8optionalINS_6DeviceEE");
    values.device_byte = !construct;
    if (!construct)
        construct = libraries_symbol(libtorch, TENSOR_CONSTRUCTOR "NS_8optionalINS_6DeviceEEE");
    if (!construct)
        return false;
    uint64_t specimen[SPECIMEN_WORDS] = {0};
    construct(specimen, 0, TYPE_FLOAT, values.device_byte ? 1 | DEVICE_META << 8 : DEVICE_META | 1 << 16);
    bool is_known = examine_tensor(specimen);
    c10.destroy_tensor(specimen);
    return is_known;
}

static size_t length_place(void) {
    return c10.types()[TYPE_FLOAT].name[0].length != strlen("float");
}

static bool types_are_known(void) {
    const struct type_data *single = &c10.types()[TYPE_FLOAT];
    return single->bytes == sizeof(float) && single[1].bytes == sizeof(double) &&
           single->name[length_place()].length == strlen("float") &&
           single[1].name[length_place()].length == strlen("double");
}

/* A program that uses a library's data may have its own copy, and the library's then lies unused. */
static const void *find_data(void *libtorch, const char *name) {
    const void *copy = libraries_symbol(RTLD_DEFAULT, name);
    return copy ? copy : libraries_symbol(libtorch, name);
}

/* What the objects of a class begin with. */
static const void *class_of(void *libtorch, const char *table_name) {
    const void *const *table = find_data(libtorch, table_name);
    return table ? table + 2 : NULL;
}

enum values_verdict values_verify(void *libtorch, const char **fault_ret) {
    values.undefined_tensor = find_data(libtorch, UNDEFINED_TENSOR);
    *fault_ret = values.undefined_tensor ? libraries_bind(libtorch, functions, &c10) : UNDEFINED_TENSOR;
    if (*fault_ret)
        return VALUES_UNKNOWN;
    /* A program that links libtorch may still be running its constructors. */
    if (!pointer_at(values.undefined_tensor, 0))
        return VALUES_NOT_READY;
    *fault_ret = !find_list_layout()             ? "IValue"
                 : !find_tensor_layout(libtorch) ? "TensorImpl"
                 : !types_are_known()            ? "TypeMeta"
                                                 : NULL;
    values.is_tensor_list = c10.is_tensor_list;
    values.sparse_class = class_of(libtorch, "_ZTVN2at16SparseTensorImplE");
    values.group_class = class_of(libtorch, "_ZTVN4c10d12ProcessGroupE");
    /* In both C++ ABIs a string begins with the address of its text. */
    values.group_name = libraries_symbol(libtorch, GROUP_NAME "B5cxx11Ev");
    if (!values.group_name)
        values.group_name = libraries_symbol(libtorch, GROUP_NAME "Ev");
    values.are_known = !*fault_ret;
    return *fault_ret ? VALUES_UNKNOWN : VALUES_KNOWN;
}

/* The undefined tensor's type comes after all others. */
void values_send_type_names(void) {
    for (size_t i = 0; i < tail_of(values.undefined_tensor)->type; i++) {
        const struct type_data *type = &c10.types()[i];
        values.type_bytes[i] = type->bytes;
        session->torch.type_names[i] =
            channel_intern_bytes(type->name[!length_place()].text, type->name[length_place()].length);
    }
}
