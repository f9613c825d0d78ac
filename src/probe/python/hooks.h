#pragma once

/* The ways in which the interpreter tells of calls: sys.monitoring from 3.12, and a frame evaluator
 * before. All of it runs with the GIL. */

#include "probe/python/frames.h"

enum hook_use { HOOK_WATCH = 1, HOOK_EVERY_CALL = 2 };

struct python_hooks {
    /* Returns why it cannot, or NULL. */
    const char *(*add_use)(enum hook_use use);
    void (*remove_use)(enum hook_use use);
    /* Under HOOK_WATCH: has the calls of this code told of, or no longer. */
    void (*select)(py_object *code, bool selected);
    /* Without the GIL: whether the job has pushed the hooks out, so that `add_use` must be repeated. */
    bool (*are_displaced)(void);
};

extern const struct python_hooks monitoring_hooks, evaluator_hooks;

static inline const struct python_hooks *python_hooks(void) {
    return py.minor >= 12 ? &monitoring_hooks : &evaluator_hooks;
}

/* What the hooks call. For HOOK_WATCH: whole calls, of the selected code and of any other. */
extern uint8_t watch_filter[1 << 12];

/* False for nearly all code that is not watched. torch.compile's copy of a function shares its name. */
static inline uint8_t *watch_filter_slot(py_object *code) {
    return &watch_filter[((uintptr_t)code_name(code) / 16 + (uintptr_t)code_first_line(code)) %
                         sizeof watch_filter];
}

void watch_on_enter(py_frame *frame);
void watch_on_leave(py_frame *frame, py_object *result);
void watch_on_new_code(py_object *code);

/* For HOOK_EVERY_CALL: each time that a frame begins or ceases to run. */
uint32_t calls_on_enter(py_frame *frame, py_frame *caller);
void calls_on_leave(py_frame *frame);
/* Of what calls_on_enter returned: whether that was in this capture. */
bool calls_began_with(uint32_t beginning);
/* An inherited call was running when the capture began. Any other frame is ignored here. */
bool calls_are_in_inherited(void);
void calls_on_inherited_leave(py_frame *frame);
/* Tells the reader why calls are missing that cannot be counted. */
void calls_are_missed(const char *why);
