#pragma once

/* The memory of an interpreter with one thread, built by hand. */

#include "observe/python/layout.h"

#define FAKE_BASE 0x10000
#define FAKE_SIZE (256 << 10)

struct fake_python {
    uint8_t bytes[FAKE_SIZE];
    size_t used, reads;
    /* Runs before each read, as the job does. May be NULL. */
    void (*run)(struct fake_python *fake);
    const void *run_context;
    struct python_reader reader;
    struct python_layout layout;
    uint64_t runtime, interpreter, thread, code_type;
    uint64_t top_frame_slot; /* where the thread's innermost frame is stored */
};

/* 3.14 is a free-threaded build. The caller frees. */
struct fake_python *fake_python_new(int minor);
void fake_put(struct fake_python *fake, uint64_t address, uint64_t value, size_t size);
uint64_t fake_word(const struct fake_python *fake, uint64_t address);
/* `width` is the size of a character. */
uint64_t fake_string(struct fake_python *fake, const void *characters, size_t count, size_t width);
/* In "job.py", with two instructions: on first_line + 1 and first_line + 2. */
uint64_t fake_code(struct fake_python *fake, const char *name, int first_line);
/* Pushes a running frame, entered from C, at instruction 0 or 1. Returns its address. */
uint64_t fake_call(struct fake_python *fake, uint64_t code, int instruction);
