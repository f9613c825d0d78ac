#include "probe/steps/batches.h"

#include "probe/steps/objects.h"
#include "probe/steps/records.h"

/* A size below zero is not known. */
static void send_batch(int64_t size, unsigned holds) {
    if (size)
        step_send((struct step_record){.event = STEP_BATCH,
                                       .batch_size = size > 0 && size <= UINT32_MAX ? size : 0,
                                       .batch_holds = holds});
}

void batch_of_unknown_size(const struct watch_call *call) {
    (void)call;
    send_batch(-1, 0);
}

void batch_of_generate(const struct watch_call *call) {
    PY_OWNED *sequences = watch_variable(call, "input_ids");
    send_batch(tensor_rows(sequences), 0);
}

/* A request decodes if it is not new, and runs one token beside those that were drafted for it. */
void batch_of_vllm_v1(const struct watch_call *call) {
    PY_OWNED *argument = call->result ? NULL : watch_variable(call, "scheduler_output");
    py_object *output = call->result ? call->result : argument;
    PY_OWNED *tokens = object_field(output, "num_scheduled_tokens");
    PY_OWNED *drafts = object_field(output, "scheduled_spec_decode_tokens");
    PY_OWNED *new_requests = object_field(output, "scheduled_new_reqs");
    if (!py_is(tokens, py.PyDict_Type)) {
        send_batch(-1, 0);
        return;
    }
    bool has_drafts = py_is(drafts, py.PyDict_Type) && py.PyDict_Size(drafts);
    ssize_t size = py.PyDict_Size(tokens), decoding = 0, position = 0;
    for (py_object *request, *count; py.PyDict_Next(tokens, &position, &request, &count);) {
        bool may_look = has_drafts && py_type_of(request) == py.PyUnicode_Type;
        ssize_t drafted = may_look ? object_length(py.PyDict_GetItem(drafts, request)) : 0;
        decoding += object_integer(count) <= 1 + (drafted > 0 ? drafted : 0);
    }
    ssize_t new_count = object_length(new_requests);
    bool prefills = decoding < size || new_count > 0;
    send_batch(size, (prefills ? BATCH_PREFILLS : 0) | (decoding && new_count < size ? BATCH_DECODES : 0));
}

void batch_of_vllm_v0(const struct watch_call *call) {
    PY_OWNED *request = watch_variable(call, "execute_model_req");
    PY_OWNED *groups = object_field(request, "seq_group_metadata_list");
    unsigned holds = 0;
    for (ssize_t i = 0; i < object_length(groups); i++) {
        PY_OWNED *is_prompt = object_field(object_item(groups, i), "is_prompt");
        holds |= !is_prompt ? 0 : object_integer(is_prompt) == 1 ? BATCH_PREFILLS : BATCH_DECODES;
    }
    if (object_length(groups) > 0)
        send_batch(object_length(groups), holds);
}

/* The modes' numbers change between releases, and their names do not. */
void batch_of_sglang(const struct watch_call *call) {
    static const struct {
        const char *name;
        unsigned holds;
    } modes[] = {
        {"EXTEND", BATCH_PREFILLS},
        {"SPLIT_PREFILL", BATCH_PREFILLS},
        {"DECODE", BATCH_DECODES},
        {"TARGET_VERIFY", BATCH_DECODES},
        {"MIXED", BATCH_PREFILLS | BATCH_DECODES},
    };
    PY_OWNED *batch = watch_variable(call, "batch");
    PY_OWNED *requests = object_field(batch, "reqs");
    PY_OWNED *mode = object_field(batch, "forward_mode");
    PY_OWNED *mode_name = object_field(mode, "_name_");
    const char *name = py_is(mode_name, py.PyUnicode_Type) ? py.PyUnicode_AsUTF8(mode_name) : NULL;
    unsigned holds = 0;
    for (size_t i = 0; name && i < sizeof modes / sizeof *modes; i++)
        holds |= strcmp(modes[i].name, name) == 0 ? modes[i].holds : 0;
    send_batch(object_length(requests), holds);
}
