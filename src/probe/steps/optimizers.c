#include "probe/steps/optimizers.h"

#include "probe/channel.h"
#include "probe/steps/objects.h"

#define MAX_CLASS_DEPTH 8

/* Each holds in the capture that it names. */
static uint32_t searched_generation, awaiting_generation;
static size_t dropped_index;

/* The first optimizer of a class wraps its `step`, and flags that. */
static bool has_instance(py_object *type, py_object *step,
                         int depth) { /* NOLINT(misc-no-recursion): bounded */
    PY_OWNED *hooked = object_field(py._PyType_Lookup(type, step), "hooked");
    PY_OWNED *subclasses = py.PyObject_CallMethod(py.PyType_Type, "__subclasses__", "(O)", type);
    py.PyErr_Clear();
    bool found = hooked;
    for (ssize_t i = 0; !found && depth < MAX_CLASS_DEPTH && i < object_length(subclasses); i++)
        found = has_instance(object_item(subclasses, i), step, depth + 1);
    return found;
}

bool optimizers_exist(void) {
    if (searched_generation != channel_generation) {
        searched_generation = channel_generation;
        py_object *base = object_of_module("torch.optim.optimizer", "Optimizer");
        PY_OWNED *step = py.PyUnicode_InternFromString("step");
        if (step && py_is(base, py.PyType_Type) && has_instance(base, step, 0))
            session->steps.has_optimizer = true;
    }
    return session->steps.has_optimizer;
}

void optimizers_note_one(const struct watch_call *call) {
    (void)call;
    session->steps.has_optimizer = true;
    if (awaiting_generation == channel_generation)
        watch_resume(dropped_index);
    awaiting_generation = 0;
}

void optimizers_await(size_t watch_index) {
    awaiting_generation = channel_generation;
    watch_drop(dropped_index = watch_index);
}
