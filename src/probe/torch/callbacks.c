#include "probe/torch/callbacks.h"

#include "base/clock.h"
#include "base/hash.h"
#include "probe/channel.h"
#include "probe/thread.h"
#include "probe/torch/describe.h"

#define SEQUENCE_BITS 40
#define SCHEMA_SPREAD (TORCH_SCHEMA_NAMES * sizeof(uintptr_t))

_Atomic int callback_mode;

static void keep(void *context) {
    (void)context;
}

/* An at::ObserverContext whose destructors do nothing. It marks an operator whose begin was sent. */
static const struct {
    const void *offset_and_type[2];
    void (*destructors[2])(void *context);
} sent_class = {.destructors = {keep, keep}};
static const void *const sent_mark = sent_class.destructors;

/* As ring_write, for a record and the words behind it. It reads the time itself, and writes the record
 * straight from registers. */
static inline __attribute__((always_inline)) bool send(const void *function, enum torch_record_kind kind,
                                                       uint32_t name, int32_t tid, const uint64_t *words,
                                                       size_t word_count) {
    struct ring ring = RING_OF(session->torch.ring);
    bool in_ticks = channel_counts_ticks();
    /* An operator's time leaves out ours. */
    int64_t time = kind == TORCH_ENDS ? channel_read_time(in_ticks) : 0;
    size_t more = torch_slots_for(word_count);
    uint64_t position;
    if (!ring_reserve(ring, 1 + more, &position))
        return false;
    for (size_t i = 0; i < more; i++) {
        union torch_slot *slot = (union torch_slot *)ring_slot(ring, position + 1 + i);
        memcpy(slot->more.words, words + i * TORCH_SLOT_WORDS, sizeof slot->more.words);
        slot->more.stamp = position + 2 + i;
    }
    struct torch_record *record = (struct torch_record *)ring_slot(ring, position);
    ring_prefetch(record);
    record->head = torch_record_head((uintptr_t)function, kind, in_ticks, word_count);
    record->name = name;
    record->inner_tid = tid;
    record->time = kind == TORCH_ENDS ? time : channel_read_time(in_ticks);
    /* Release: the reader must see all the slots before it sees the first one's stamp. */
    atomic_store_explicit((_Atomic ring_stamp *)&record->stamp, position + 1, memory_order_release);
    return true;
}

static uint64_t node_of(const void *function) {
    int64_t sequence = (int64_t)word_at(function, record_function.sequence);
    if (sequence < 0)
        return 0;
    uint64_t forward_thread = word_at(function, record_function.forward_thread);
    uint64_t thread = forward_thread ? forward_thread : word_at(function, RECORD_CREATOR_WORD);
    uint64_t node = (thread << SEQUENCE_BITS ^ (uint64_t)sequence) & ~TORCH_NODE_RUNS;
    return forward_thread ? node | TORCH_NODE_RUNS : node;
}

static _Atomic uint64_t *sent_slot(uint64_t hash) {
    return &session->torch.sent_inputs[hash % TORCH_SENT_INPUTS];
}

/* Returns the end of what must be sent. */
static uint64_t *add_inputs(const void *function, struct torch_details *details, uint64_t *words) {
    struct value_list inputs = inputs_of(function);
    if (!inputs.count)
        return words;
    uint64_t *end = inputs_describe(inputs, words, (const uint64_t *)(details + 1));
    if (!end) {
        session->dropped[PROBE_SOURCE_SHAPES]++;
        return words;
    }
    uint64_t hash = end - words;
    /* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): inputs_describe has written them */
    for (const uint64_t *word = words; word < end; word++)
        hash = hash_word(hash + 1, *word);
    /* NOLINTEND(clang-analyzer-core.CallAndMessage) */
    details->inputs_hash = hash;
    /* Acquire: the record that holds these inputs then lies before ours in the ring. */
    return atomic_load_explicit(sent_slot(hash), memory_order_acquire) == hash ? words : end;
}

static __attribute__((noinline)) uint32_t learn_name(const void *function, uintptr_t schema,
                                                     _Atomic uint64_t *entry) {
    const char *name = record_function.name(function);
    uint32_t offset = channel_intern(name);
    /* Any other operator may be unregistered, and its schema's address be used again. */
    if (schema && offset && strncmp(name, "aten::", strlen("aten::")) == 0)
        atomic_store_explicit(entry, schema / SCHEMA_SPREAD * SESSION_NAMES_SIZE + offset,
                              memory_order_relaxed);
    return offset;
}

/* Between two operators the job pushes most of what we read out of the cache, so a known name is not read. An
 * entry holds the name's offset, and those bits of the schema's address that its place does not tell. */
static inline uint32_t name_of(const void *function) {
    uintptr_t schema = schema_of(function), high = schema / SCHEMA_SPREAD;
    _Atomic uint64_t *entry =
        &session->torch.schema_names[(schema / sizeof schema ^ high) % TORCH_SCHEMA_NAMES];
    uint64_t known = atomic_load_explicit(entry, memory_order_relaxed);
    return schema && known / SESSION_NAMES_SIZE == high ? known % SESSION_NAMES_SIZE
                                                        : learn_name(function, schema, entry);
}

static inline bool is_range(const void *function) {
    return ((const uint8_t *)function)[RECORD_SCOPE_BYTE] == SCOPE_USER;
}

static inline __attribute__((always_inline)) bool send_begin(const void *function, int32_t tid,
                                                             const void *details, size_t word_count) {
    if (send(function, is_range(function) ? TORCH_RANGE_BEGINS : TORCH_OPERATOR_BEGINS, name_of(function),
             tid, details, word_count))
        return true;
    session->dropped[PROBE_SOURCE_TORCH]++;
    return false;
}

/* Not inlined, so that a plain operator is spared its large frame. */
static __attribute__((noinline)) bool send_begin_with_inputs(const void *function, int32_t tid,
                                                             bool with_shapes) {
    struct torch_details details;
    details.node = is_range(function) ? 0 : node_of(function);
    details.inputs_hash = 0;
    struct torch_collective collective;
    const char *name = record_function.name(function);
    /* Nearly every name begins with "aten" or "autograd". */
    details.is_collective = *name != 'a' && collective_describe(function, name, &collective);
    uint64_t *inputs = details.rest;
    if (details.is_collective)
        inputs = mempcpy(inputs, &collective, sizeof collective);
    uint64_t *end = with_shapes ? add_inputs(function, &details, inputs) : inputs;
    if (!send_begin(function, tid, &details, TORCH_SLOT_WORDS + (end - details.rest)))
        return false;
    if (end != inputs)
        atomic_store_explicit(sent_slot(details.inputs_hash), details.inputs_hash, memory_order_release);
    return true;
}

static inline bool begin(const void *function, bool with_shapes) {
    const struct probe_thread thread = this_thread;
    if (thread.does_probes_work)
        return false;
    int32_t tid = thread.tid ? thread.tid : thread_id();
    if (with_shapes || is_range(function))
        return send_begin_with_inputs(function, tid, with_shapes);
    uint64_t details[TORCH_SLOT_WORDS] = {node_of(function)};
    return send_begin(function, tid, details, details[0] ? TORCH_SLOT_WORDS : 0);
}

void **callback_start(void **context_ret, const void *function) {
    /* Acquire: the layouts were found before the mode was set. */
    int mode = atomic_load_explicit(&callback_mode, memory_order_acquire);
    *context_ret = NULL;
    if (mode == CALLBACKS_INHERITED)
        torch_disown_callbacks();
    else if (mode != CALLBACKS_IDLE && begin(function, mode == CALLBACKS_RECORD_SHAPES))
        *context_ret = (void *)&sent_mark;
    return context_ret;
}

void callback_end(const void *function, void *context) {
    int mode = atomic_load_explicit(&callback_mode, memory_order_relaxed);
    if (!context || (mode != CALLBACKS_RECORD && mode != CALLBACKS_RECORD_SHAPES))
        return;
    bool may_have_moved = is_range(function) || (uint8_t)word_at(function, record_function.is_async);
    if (send(function, TORCH_ENDS, 0, may_have_moved ? thread_id() : 0, NULL, 0))
        return;
    session->torch.lost_end_ns = clock_now_ns();
    session->dropped[PROBE_SOURCE_TORCH]++;
}
