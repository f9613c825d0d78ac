#include "export/terms.h"

#include "store/summary/steps/rows.h"

#include <stdlib.h>
#include <string.h>

static const char *span_category(const struct span_row *span, const char *own) {
    static const char *const categories[] = {
        [SPAN_OPERATOR] = "cpu_op",        [SPAN_PYTHON] = "python_function",
        [SPAN_MODULE] = "python_function", [SPAN_ANNOTATION] = "user_annotation",
        [SPAN_STEP] = "user_annotation",   [SPAN_GPU_ANNOTATION] = "gpu_user_annotation",
        [SPAN_GPU_SYNC] = "cuda_sync",
    };
    /* An importer knows no other step than one with the name that PyTorch gives. */
    if (span->kind == SPAN_STEP &&
        (strcmp(own, STEP_CATEGORY) == 0 || strcmp(own, EXPORTED_STEP_CATEGORY) == 0))
        return EXPORTED_STEP_CATEGORY;
    return span->kind < COUNT_OF(categories) && categories[span->kind] ? categories[span->kind] : own;
}

const char *terms_category(const struct timeline *timeline, const struct event *event) {
    static const char *const gpu_categories[] = {"kernel", "gpu_memcpy", "gpu_memset"};
    const char *own = timeline_text(timeline, event->category);
    switch (event->table) {
    case TABLE_GPU_EVENTS:
        return gpu_categories[labels_known(&gpu_event_kind_labels, event->gpu.kind)];
    case TABLE_API_CALLS: {
        const char *name = timeline_text(timeline, event->name);
        bool is_drivers = strncmp(name, "cu", 2) == 0 && name[2] >= 'A' && name[2] <= 'Z';
        return is_drivers || strcmp(own, "cuda_driver") == 0 ? "cuda_driver" : "cuda_runtime";
    }
    case TABLE_SPANS:
        return span_category(&event->span, own);
    case TABLE_SYSCALL_EVENTS:
        return "syscall";
    case TABLE_CPU_WAITS:
        return "off_cpu";
    case TABLE_CONNECTION_SAMPLES:
        return "tcp";
    default:
        return own;
    }
}

static void add(struct terms *terms, struct term term) {
    terms->items[terms->count++] = term;
}

static void add_known(struct terms *terms, const char *key, uint64_t number) {
    if (number)
        add(terms, (struct term){.key = key, .number = number});
}

static void add_gpu_terms(struct terms *terms, const struct timeline *timeline,
                          const struct gpu_event_row *row) {
    add_known(terms, "context", row->context);
    add_known(terms, "bytes", row->bytes);
    add_known(terms, "graph id", row->graph_id);
    add_known(terms, "graph node id", row->graph_node_id);
    add_known(terms, "registers per thread", row->registers);
    uint64_t shared_bytes = (uint64_t)row->static_shared_bytes + row->dynamic_shared_bytes;
    if (shared_bytes || row->block[0])
        add(terms, (struct term){.key = "shared memory", .number = shared_bytes});
    if (row->grid[0])
        add(terms, (struct term){.key = "grid", .sizes = row->grid});
    if (row->block[0])
        add(terms, (struct term){.key = "block", .sizes = row->block});
    /* An importer leaves it among the arguments too. */
    if (row->operator_name && !row->args)
        add(terms, (struct term){.key = "hlo_op", .text = timeline_text(timeline, row->operator_name)});
}

static void add_name(struct terms *terms, const char *key, const struct timeline *timeline, uint32_t name) {
    if (name)
        add(terms, (struct term){.key = key, .text = timeline_text(timeline, name)});
}

static void add_syscall_terms(struct terms *terms, const struct timeline *timeline,
                              const struct syscall_row *call) {
    add_name(terms, "file", timeline, call->file);
    add_name(terms, "peer", timeline, call->peer);
    add_name(terms, "error", timeline, call->error);
    add_known(terms, "bytes", call->bytes);
    add_known(terms, "began before", call->began_before);
    add_known(terms, "unfinished", call->unfinished);
    if (!call->unfinished)
        add(terms, (struct term){.key = "result", .number = call->result, .is_signed = true});
}

static void add_connection_terms(struct terms *terms, const struct timeline *timeline,
                                 const struct connection_sample_row *sample) {
    add_name(terms, "local", timeline, sample->local);
    add_name(terms, "state", timeline, sample->state);
    add_known(terms, "sent bytes", sample->sent_bytes);
    add_known(terms, "received bytes", sample->received_bytes);
    add_known(terms, "retransmits", sample->retransmits);
    add_known(terms, "round trip ns", sample->rtt_ns);
}

static void add_stack(struct terms *terms, const struct stack_node *node) {
    if (!node)
        return;
    size_t size;
    FILE *out = open_memstream(&terms->stack, &size);
    for (; node; node = node->parent) {
        if (node->file_name)
            fprintf(out, "%s(%d): ", node->code.file, node->code.line);
        fprintf(out, "%s;", node->code.function);
    }
    fclose(out);
    add(terms, (struct term){.key = "Call stack", .text = terms->stack});
}

void terms_list(const struct timeline *timeline, const struct event *event, struct terms *terms_ret) {
    terms_ret->count = 0;
    terms_ret->stack = NULL;
    add_known(terms_ret, "External id", event->external_id);
    if (event->table != TABLE_SPANS || event->span.kind != SPAN_ASYNC)
        add_known(terms_ret, "correlation", event->correlation_id);
    if (event->on_gpu) {
        add(terms_ret, (struct term){.key = "device", .number = event->device});
        add(terms_ret, (struct term){.key = "stream", .number = event->tid});
    }
    if (event->table == TABLE_GPU_EVENTS)
        add_gpu_terms(terms_ret, timeline, &event->gpu);
    if (event->table == TABLE_SPANS && event->span.kind != SPAN_PYTHON && event->span.kind != SPAN_MODULE)
        add_stack(terms_ret, stack_tree_find(&timeline->stacks, event->span.stack_id));
    if (event->table == TABLE_SYSCALL_EVENTS)
        add_syscall_terms(terms_ret, timeline, &event->syscall);
    if (event->table == TABLE_CONNECTION_SAMPLES)
        add_connection_terms(terms_ret, timeline, &event->connection);
    if (event->table == TABLE_CPU_WAITS && event->wait.queued_ns > 0)
        add_known(terms_ret, "run queue ns", event->wait.queued_ns);
    if (event->table != TABLE_API_CALLS)
        return;
    add_known(terms_ret, "bytes", event->call.bytes);
    add_known(terms_ret, "address", event->call.address);
    if (event->call.result)
        add(terms_ret,
            (struct term){.key = "result", .number = (int64_t)event->call.result, .is_signed = true});
}

void terms_free(struct terms *terms) {
    free(terms->stack);
}

bool terms_is_launch(const struct event *event) {
    return event->table == TABLE_API_CALLS && event->correlation_id &&
           (event->call.kind <= API_CALL_MEMSET || event->call.kind == API_CALL_OTHER);
}
