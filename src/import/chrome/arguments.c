#include "import/chrome/event.h"

#include <string.h>

enum use { USE_DROP, USE_VARIABLE, USE_U32, USE_U64, USE_TRIPLE, USE_NAME, USE_STACK, USE_DETAILS };
enum scope { ANYWHERE, ON_GPU_EVENT, ON_CALL, ON_GPU_SPAN, ON_HOST_SPAN };

#define KEY(text) text, sizeof(text) - 1
#define AT(member) offsetof(struct pattern, member)

/* The first that fits decides. skim.c knows the ends of the keys whose values vary. */
static const struct argument {
    const char *key;
    size_t key_size;
    enum scope scope;
    enum use use;
    size_t target; /* an offset in the pattern, or a variable */
    bool stays;    /* among the arguments too */
} arguments[] = {
    {KEY("External id"), ANYWHERE, USE_VARIABLE, VARIABLE_EXTERNAL_ID, false},
    {KEY("external id"), ANYWHERE, USE_VARIABLE, VARIABLE_EXTERNAL_ID, false},
    {KEY("correlation"), ANYWHERE, USE_VARIABLE, VARIABLE_CORRELATION, false},
    {KEY("correlation_id"), ANYWHERE, USE_VARIABLE, VARIABLE_CORRELATION, false},
    {KEY("Ev Idx"), ANYWHERE, USE_DROP, 0, false},
    {KEY("Profiler Event Index"), ANYWHERE, USE_DROP, 0, false},
    {KEY("Record function id"), ANYWHERE, USE_DROP, 0, false},
    {KEY("Sequence number"), ANYWHERE, USE_DROP, 0, false},
    {KEY("Python id"), ANYWHERE, USE_DROP, 0, false},
    {KEY("Python parent id"), ANYWHERE, USE_DROP, 0, false},
    {KEY("external ts"), ANYWHERE, USE_DROP, 0, false},
    {KEY("queued"), ON_GPU_EVENT, USE_DROP, 0, false},
    {KEY("memory bandwidth (GB/s)"), ON_GPU_EVENT, USE_DROP, 0, false},
    {KEY("device"), ON_GPU_EVENT, USE_U32, AT(gpu.device), false},
    {KEY("stream"), ON_GPU_EVENT, USE_U32, AT(gpu.stream), false},
    {KEY("context"), ON_GPU_EVENT, USE_U32, AT(gpu.context), false},
    {KEY("grid"), ON_GPU_EVENT, USE_TRIPLE, AT(gpu.grid), false},
    {KEY("block"), ON_GPU_EVENT, USE_TRIPLE, AT(gpu.block), false},
    {KEY("registers per thread"), ON_GPU_EVENT, USE_U32, AT(gpu.registers), false},
    {KEY("shared memory"), ON_GPU_EVENT, USE_U32, AT(gpu.static_shared_bytes), false},
    {KEY("bytes"), ON_GPU_EVENT, USE_U64, AT(gpu.bytes), false},
    {KEY("graph id"), ON_GPU_EVENT, USE_U32, AT(gpu.graph_id), false},
    {KEY("graph node id"), ON_GPU_EVENT, USE_U64, AT(gpu.graph_node_id), false},
    {KEY("cuda_graph_id"), ON_GPU_EVENT, USE_U32, AT(gpu.graph_id), false},
    {KEY("hlo_op"), ON_GPU_EVENT, USE_NAME, AT(gpu.operator_name), true},
    {KEY("tf_op"), ON_GPU_EVENT, USE_NAME, AT(gpu.operator_name), true},
    {KEY("kernel_details"), ON_GPU_EVENT, USE_DETAILS, 0, true},
    {KEY("memcpy_details"), ON_GPU_EVENT, USE_DETAILS, 0, true},
    {KEY("memset_details"), ON_GPU_EVENT, USE_DETAILS, 0, true},
    {KEY("bytes"), ON_CALL, USE_U64, AT(call.bytes), false},
    {KEY("size"), ON_CALL, USE_U64, AT(call.bytes), false},
    {KEY("device"), ON_GPU_SPAN, USE_U32, AT(span.device), false},
    {KEY("stream"), ON_GPU_SPAN, USE_U32, AT(span.tid), false},
    {KEY("Call stack"), ON_HOST_SPAN, USE_STACK, 0, false},
};

static enum scope scope_of(const struct pattern *pattern) {
    if (pattern->action == ACTION_GPU_EVENT)
        return ON_GPU_EVENT;
    if (pattern->action == ACTION_API_CALL)
        return ON_CALL;
    return pattern->span.kind >= SPAN_GPU_ANNOTATION ? ON_GPU_SPAN : ON_HOST_SPAN;
}

static const struct argument *find_argument(const struct json_buffer *key, enum scope scope) {
    for (const struct argument *argument = arguments; argument < arguments + COUNT_OF(arguments); argument++)
        if (argument->key_size == key->size && (argument->scope == ANYWHERE || argument->scope == scope) &&
            memcmp(argument->key, key->bytes, key->size) == 0)
            return argument;
    return NULL;
}

static bool read_u32(struct json_text text, uint32_t *value_ret) {
    uint64_t value;
    if (!json_text_uint64(text, &value) || value > UINT32_MAX)
        return false;
    *value_ret = value;
    return true;
}

static bool read_triple(struct json_text text, uint32_t *triple_ret) {
    uint32_t triple[] = {1, 1, 1};
    size_t count = 0;
    for (JSON_EACH(element, text))
        if (count == COUNT_OF(triple) || !read_u32(element.value, &triple[count++]))
            return false;
    if (count)
        memcpy(triple_ret, triple, sizeof triple);
    return count;
}

/* False if the value does not fit its column. */
static bool use_value(struct trace *trace, struct event *event, struct pattern *pattern,
                      const struct argument *argument, struct json_text value) {
    void *target = (char *)pattern + argument->target;
    bool is_string = json_text_kind(value) == JSON_KIND_STRING;
    switch (argument->use) {
    case USE_VARIABLE:
        event->variables[argument->target] = value;
        return true;
    case USE_U32:
        return read_u32(value, target);
    case USE_U64:
        return json_text_uint64(value, target);
    case USE_TRIPLE:
        return read_triple(value, target);
    case USE_NAME:
        if (is_string && (!*(uint32_t *)target || strcmp(argument->key, "hlo_op") == 0))
            *(uint32_t *)target = event_name_of(trace, value);
        return is_string;
    case USE_STACK:
        if (is_string && !pattern->span.stack_id)
            pattern->span.stack_id = frames_of_stack(trace->sink, json_text_decode(value, &trace->text));
        return is_string;
    case USE_DETAILS:
        xla_read_details(json_text_decode(value, &trace->text), &pattern->gpu);
        return true;
    default:
        event_drop(event, value);
        return true;
    }
}

void arguments_read(struct trace *trace, struct event *event, struct pattern *pattern) {
    struct json_buffer *rest = &trace->args;
    enum scope scope = scope_of(pattern);
    rest->size = 0;
    if (json_text_kind(event->fields[FIELD_ARGS]) != JSON_KIND_OBJECT)
        return;
    for (JSON_EACH(member, event->fields[FIELD_ARGS])) {
        json_text_decode(member.key, &trace->text);
        const struct argument *argument = find_argument(&trace->text, scope);
        if (argument && use_value(trace, event, pattern, argument, member.value) && !argument->stays)
            continue;
        json_buffer_add(rest, rest->size ? "," : "{", 1);
        json_buffer_add(rest, member.key.at, member.key.size);
        json_buffer_add(rest, ":", 1);
        json_buffer_add_compact(rest, member.value);
    }
    if (rest->size)
        json_buffer_add(rest, "}", 1);
}
