/* Reads a collective's size and group from the inputs of the ranges around it. */

#include "probe/channel.h"
#include "probe/torch/describe.h"

/* ivalue::Object's type takes so many words before its slots. */
#define OBJECT_TYPE_WORDS 8
#define TUPLE_INLINE_ITEMS 3
#define MAX_LIST_DEPTH 2

#define STARTS_WITH(text, prefix) (strncmp(text, prefix, sizeof(prefix) - 1) == 0)

/* The places in record_param_comms, after the tensors that it may begin with. */
enum { SEQUENCE, GROUP, OWN_RANK, OPERATION, FIRST_RANK = 6, RANK_STRIDE, GROUP_SIZE };

/* Of a tensor, or of all in a list or a list of lists. */
static int64_t count_bytes(const struct value *value, int depth, struct torch_collective *collective) {
    const struct tensor_tail *tensor = value_tensor(value);
    if (tensor && tensor_is_plain(tensor)) {
        collective->type = tensor->type + 1;
        return tensor->elements * values.type_bytes[tensor->type];
    }
    if (!value_is(value, TAG_LIST) || depth == MAX_LIST_DEPTH)
        return 0;
    int64_t bytes = 0;
    struct value_list list = value_items(value);
    for (size_t i = 0; i < list.count; i++)
        bytes += count_bytes(&list.items[i], depth + 1, collective);
    return bytes;
}

/* A ProcessGroup comes as an object whose one slot holds it. In it, a store precedes the rank and size. */
static void read_group(const struct value *value, struct torch_collective *collective) {
    struct value_list slots = vector_at(value->object, values.header_words + OBJECT_TYPE_WORDS);
    if (slots.count != 1 || !slots.items || !value_is(slots.items, TAG_CAPSULE) || !slots.items->object ||
        pointer_at(slots.items->object, 0) != values.group_class)
        return;
    const void *group = slots.items->object;
    const int32_t *rank = (const int32_t *)((const uint64_t *)group + values.header_words + 1);
    if (rank[0] < 0 || rank[0] >= rank[1])
        return;
    collective->group_size = rank[1];
    if (values.group_name)
        collective->group = channel_intern(*values.group_name(group));
}

/* Each operator of c10d takes its output if it has one, its input, and then the group. */
static bool read_call(struct value_list inputs, struct torch_collective *collective) {
    size_t at = 1;
    while (at < inputs.count && at <= 2 && !value_is(&inputs.items[at], TAG_OBJECT))
        at++;
    if (at >= inputs.count || at > 2)
        return false;
    collective->out_bytes = count_bytes(&inputs.items[0], 0, collective);
    collective->in_bytes = count_bytes(&inputs.items[at - 1], 0, collective);
    read_group(&inputs.items[at], collective);
    return true;
}

/* The first two of a tuple, or NULL. */
static const struct value *pair_of(const struct value *value) {
    if (!value_is(value, TAG_TUPLE))
        return NULL;
    size_t inline_count = word_at(value->object, values.header_words);
    if (inline_count)
        return inline_count >= 2 && inline_count <= TUPLE_INLINE_ITEMS
                   ? (const void *)((const uint64_t *)value->object + values.header_words + 1)
                   : NULL;
    struct value_list items = vector_at(value->object, values.header_words + 1);
    return items.count >= 2 ? items.items : NULL;
}

static const char *text_of(const struct value *value) {
    return value && value_is(value, TAG_STRING) ? pointer_at(value->object, values.header_words) : "";
}

static int32_t number_of(const struct value *value) {
    return value->tag == TAG_INT ? (int32_t)value->number : 0;
}

static bool read_parameters(struct value_list inputs, struct torch_collective *collective) {
    if (inputs.count && (inputs.items->tag == TAG_TENSOR || value_is(inputs.items, TAG_LIST)))
        inputs = (struct value_list){inputs.items + 1, inputs.count - 1};
    if (inputs.count <= OPERATION || strcmp(text_of(&inputs.items[OPERATION]), "wait") == 0)
        return false;
    /* Only where a flag sets sends and receives apart do all of a group's ranks count alike. */
    const struct value *sequence = pair_of(&inputs.items[SEQUENCE]);
    if (sequence && sequence[0].tag == TAG_INT && value_is(&sequence[1], TAG_BOOL) && !sequence[1].flag)
        collective->sequence = sequence[0].number + 1;
    const char *group = text_of(pair_of(&inputs.items[GROUP]));
    collective->group = *group ? channel_intern(group) : 0;
    if (inputs.count > GROUP_SIZE) {
        collective->first_rank = number_of(&inputs.items[FIRST_RANK]);
        collective->rank_stride = number_of(&inputs.items[RANK_STRIDE]);
        collective->group_size = number_of(&inputs.items[GROUP_SIZE]);
    }
    return true;
}

static bool read_work(struct value_list inputs, struct torch_collective *collective) {
    for (size_t i = 0; i < inputs.count; i++)
        collective->in_bytes += count_bytes(&inputs.items[i], 0, collective);
    return true;
}

bool collective_describe(const void *function, const char *name, struct torch_collective *collective_ret) {
    static bool (*const readers[])(struct value_list, struct torch_collective *) = {
        [TORCH_COLLECTIVE_CALL] = read_call,
        [TORCH_COLLECTIVE_PARAMETERS] = read_parameters,
        [TORCH_COLLECTIVE_WORK] = read_work,
    };
    enum torch_collective_role role;
    if (STARTS_WITH(name, "c10d::"))
        role = TORCH_COLLECTIVE_CALL;
    else if (strcmp(name, "record_param_comms") == 0)
        role = TORCH_COLLECTIVE_PARAMETERS;
    else if (STARTS_WITH(name, "nccl:") || STARTS_WITH(name, "gloo:") || STARTS_WITH(name, "mpi:"))
        role = TORCH_COLLECTIVE_WORK;
    else
        return false;
    *collective_ret = (struct torch_collective){.creator = word_at(function, RECORD_CREATOR_WORD),
                                                .serial = word_at(function, record_function.serial),
                                                .role = role};
    return readers[role](values.are_known ? inputs_of(function) : (struct value_list){0}, collective_ret);
}
