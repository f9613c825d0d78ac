#pragma once

/* The part of the session that is the source `torch`'s. An operator's begin and end are two records, so
 * the job keeps no state for it, and one that never ends is seen too. */

#include "wire/ring.h"

#define TORCH_LIBRARY_PATTERN "libtorch_cpu*.so*"
#define TORCH_NOT_LOADED "the process has not loaded PyTorch (libtorch_cpu.so)"

#define TORCH_SLOT_WORDS 3
#define TORCH_MAX_WORDS 1020
#define TORCH_TYPES 128
#define TORCH_SCHEMA_NAMES 1024
#define TORCH_SENT_INPUTS (1 << 14)

enum torch_record_kind { TORCH_OPERATOR_BEGINS, TORCH_RANGE_BEGINS, TORCH_ENDS };

union torch_slot {
    struct torch_record {
        ring_stamp stamp;
        int64_t time; /* nanoseconds, or ticks */
        union {
            struct {
                uint64_t call : 48; /* the address of its RecordFunction, which pairs an end with its begin */
                uint64_t kind : 3, is_in_ticks : 1;
                uint64_t word_count : 12; /* of the torch_details in the slots that follow */
            };
            uint64_t head;
        };
        uint32_t name;
        int32_t inner_tid; /* 0 in an end that cannot be on another thread than its begin */
    } record;
    struct {
        ring_stamp stamp;
        uint64_t words[TORCH_SLOT_WORDS];
    } more;
};

/* In a register: put together in memory, its load would stall. */
static inline uint64_t torch_record_head(uint64_t call, uint64_t kind, uint64_t is_in_ticks,
                                         uint64_t word_count) {
    return (call & ((UINT64_C(1) << 48) - 1)) | kind << 48 | is_in_ticks << 51 | word_count << 52;
}

/* In a `node`: the operator runs that node of autograd's graph, where others may make it. */
#define TORCH_NODE_RUNS (UINT64_C(1) << 63)

struct torch_details {
    uint64_t node;          /* autograd's thread and sequence number, or 0 */
    uint64_t inputs_hash;   /* or 0 */
    uint64_t is_collective; /* a torch_collective comes first in `rest` */
    /* Then the inputs, unless they were sent under that hash before. */
    uint64_t rest[TORCH_MAX_WORDS - TORCH_SLOT_WORDS];
};

/* PyTorch tells of one collective in up to three nested ranges, each of which knows a part. */
enum torch_collective_role {
    TORCH_COLLECTIVE_CALL,       /* c10d::allreduce_ */
    TORCH_COLLECTIVE_PARAMETERS, /* record_param_comms */
    TORCH_COLLECTIVE_WORK,       /* nccl:all_reduce, or gloo:all_reduce on a thread of gloo's */
};

/* What is not known is 0. */
struct torch_collective {
    uint64_t creator, serial; /* PyTorch's number for the thread that made the range, and for the range */
    int64_t in_bytes, out_bytes;
    int64_t sequence;    /* plus 1 */
    uint32_t role, type; /* the type is an index into `type_names`, plus 1 */
    uint32_t group;      /* a name */
    int32_t group_size, first_rank, rank_stride;
};

#define TORCH_COLLECTIVE_WORDS (sizeof(struct torch_collective) / sizeof(uint64_t))

enum torch_input_kind {
    TORCH_INPUT_OTHER,       /* with a `type` of 1 it is a tensor without plain sizes, and has a device */
    TORCH_INPUT_TENSOR,      /* `count` sizes follow, and as many strides if it has them */
    TORCH_INPUT_TENSOR_LIST, /* `count` tensors follow */
    TORCH_INPUT_SCALAR,      /* `count` values follow: one, or none if it is no plain number */
    TORCH_INPUT_SCALAR_LIST, /* `count` values follow */
};

enum torch_scalar_type { TORCH_SCALAR_INT, TORCH_SCALAR_DOUBLE, TORCH_SCALAR_BOOL };

/* The word that each input begins with. */
union torch_input {
    uint64_t word;
    struct {
        uint8_t kind, count;
        uint8_t type;   /* a tensor's index into `type_names`, or a torch_scalar_type */
        uint8_t device; /* c10::DeviceType */
        uint8_t has_strides;
    };
};

/* In a register: through the union's bytes, the word's load would stall. */
static inline uint64_t torch_input_word(uint64_t kind, uint64_t count, uint64_t type, uint64_t device,
                                        uint64_t has_strides) {
    return kind | count << 8 | type << 16 | device << 24 | has_strides << 32;
}

struct torch_shared {
    _Atomic uint64_t schema_names[TORCH_SCHEMA_NAMES]; /* the probe's own */
    struct {
        struct ring_counters counters;
        union torch_slot records[3 << 17];
    } ring;
    _Atomic int64_t lost_end_ns; /* when an end last found no room */
    uint32_t type_names[TORCH_TYPES];

    /* The probe's memory of the hashes whose inputs it has sent, each at its hash modulo the size. */
    _Atomic uint64_t sent_inputs[TORCH_SENT_INPUTS];
};

static inline size_t torch_slots_for(size_t word_count) {
    return (word_count + TORCH_SLOT_WORDS - 1) / TORCH_SLOT_WORDS;
}
