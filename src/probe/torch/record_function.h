#pragma once

/* at::RecordFunction, of ATen/record_function.h, without its header. Its members move between releases, so
 * their places are found in one that the job's own libtorch builds. No symbol here depends on the C++ ABI. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SCOPE_USER = 7, SCOPE_COUNT = 10 };

/* at::RecordFunctionCallback. `start` returns a unique_ptr, and so through a hidden first argument. */
struct record_callback {
    void **(*start)(void **context_ret, const void *function);
    void (*end)(const void *function, void *context);
    double sampling_probability;
    bool scopes[SCOPE_COUNT];
    bool needs_inputs, needs_outputs, needs_ids;
    char room_to_grow[27];
};

struct record_function_api {
    uint64_t (*add_global_callback)(struct record_callback callback);
    uint64_t (*add_thread_callback)(struct record_callback callback);
    void (*remove_callback)(uint64_t handle);
    void (*construct)(void *function, uint8_t scope);
    void (*destroy)(void *function);
    void (*run_start_callbacks)(void *function);
    void (*set_async)(void *function);
    const char *(*name)(const void *function);
    size_t (*input_count)(const void *function);
    uint64_t (*thread_number)(void);
    void *added_in_2_0;

    /* Places of members, in words. */
    size_t schema, sequence, inputs, forward_thread, serial, is_async;
};

/* These lie in the StepCallbacks that it begins with. */
enum { RECORD_CREATOR_WORD = 11, RECORD_SCOPE_BYTE = 96 };

extern struct record_function_api record_function;

/* Each returns what is amiss, or NULL. The first gives the name of a missing symbol. */
const char *record_function_bind(void *libtorch);
/* It takes a mutex of libtorch's. */
const char *record_function_verify(void);

static inline uint64_t word_at(const void *object, size_t index) {
    return ((const uint64_t *)object)[index];
}

static inline const void *pointer_at(const void *object, size_t index) {
    return ((const void *const *)object)[index];
}

/* The name is a variant of a string and a schema's address, whose index comes last. 0 for a string. */
static inline uintptr_t schema_of(const void *function) {
    return (uint8_t)word_at(function, record_function.sequence - 1) == 1
               ? word_at(function, record_function.schema)
               : 0;
}
