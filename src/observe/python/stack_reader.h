#pragma once

/* Reads one thread's stack as functions and lines, trying again where it changed under the read. */

#include "observe/python/chain.h"
#include "observe/python/code_cache.h"
#include "observe/python/sampler.h"

/* Only function_id, line and evaluation are set. Innermost first. */
typedef LIST(struct python_frame) python_frame_list;

struct python_stack_reader {
    struct intern_table functions;
    struct python_code_cache codes;
    struct python_chain chain;
};

/* `stacks` must be zeroed. The reader and the layout must outlive it. */
void python_stack_reader_init(struct python_stack_reader *stacks, const struct python_reader *reader,
                              const struct python_layout *layout);
/* Replaces the list, which is empty for a thread outside Python code. False if no attempt gave a stack. */
bool python_stack_reader_read(struct python_stack_reader *stacks, uint64_t thread, int64_t now_ns,
                              python_frame_list *frames);
/* The same for frames that were copied a moment ago. False if their code has been freed since. */
bool python_stack_reader_name(struct python_stack_reader *stacks, const struct python_raw_frame *raw,
                              size_t count, int64_t now_ns, python_frame_list *frames);
void python_stack_reader_free(struct python_stack_reader *stacks);
