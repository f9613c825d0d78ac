#pragma once

/* What the watcher's thread hands on, in an order in which nothing comes before what it refers to. */

#include "observe/cpu/binary.h"
#include "store/cpu/rows.h"

enum record_kind { RECORD_FUNCTION, RECORD_NODE, RECORD_SAMPLE, RECORD_WAIT, RECORD_TIME, RECORD_THREAD };

/* Functions are numbered from 1 in the order of their records, which own the texts. */
struct function_record {
    const struct binary *binary; /* of native code, whose name is then left to the namer */
    uint64_t address;
    char *name, *file;
    enum native_frame_kind kind;
};

struct cpu_record {
    enum record_kind kind;
    union {
        struct function_record function;
        struct native_stack_row node; /* `function` is a function's number, which gives the rest */
        struct cpu_sample_row sample;
        struct cpu_wait_row wait;
        struct cpu_time_row time;
        struct {
            pid_t tid;
            char name[32];
        } thread;
    };
};

typedef LIST(struct cpu_record) record_list;

static inline struct cpu_record *record_add(record_list *records, enum record_kind kind) {
    struct cpu_record *record = LIST_APPEND(records);
    record->kind = kind;
    return record;
}
