#include "probe/python/collections.h"

#include "base/clock.h"
#include "probe/python/api.h"
#include "probe/python/calls.h"
#include "probe/thread.h"

#include <string.h>

static py_object *callbacks, *our_callback;
static int64_t start_ns; /* of the one collection under way, or 0 */

static uint32_t read_count(py_object *details, const char *key) {
    py_object *count = py.PyDict_GetItemString(details, key);
    return py_is(count, py.PyLong_Type) ? (uint32_t)py.PyLong_AsLong(count) : 0;
}

/* The job can reach it in gc.callbacks, and so call it with anything. */
static py_object *on_collection(py_object *self, py_object *const *args, ssize_t count) {
    (void)self;
    int64_t now_ns = clock_now_ns();
    bool records = calls_are_recorded() && count == 2 && py_is(args[1], py.PyDict_Type);
    const char *phase = records ? py.PyUnicode_AsUTF8(args[0]) : NULL;
    if (phase && start_ns && strcmp(phase, "stop") == 0)
        calls_send(&(struct pycall){.start_ns = start_ns,
                                    .generation = read_count(args[1], "generation"),
                                    .collected = read_count(args[1], "collected"),
                                    .kind = PYCALL_COLLECTION,
                                    .inner_tid = thread_id()},
                   now_ns);
    start_ns = phase && strcmp(phase, "start") == 0 ? now_ns : 0;
    py.PyErr_Clear();
    py.Py_IncRef(py._Py_NoneStruct);
    return py._Py_NoneStruct;
}

void collections_put_in(void) {
    static const struct py_method method = {"gputap", on_collection, PY_FASTCALL, NULL};
    PY_OWNED *gc = py_builtin_module("gc");
    callbacks = py_attribute(gc, "callbacks");
    our_callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    start_ns = 0;
    if (py_is(callbacks, py.PyList_Type) && our_callback)
        py.PyList_Append(callbacks, our_callback);
    py.PyErr_Clear();
}

void collections_take_out(void) {
    for (ssize_t i = py_is(callbacks, py.PyList_Type) ? py.PyList_Size(callbacks) : 0; i-- > 0;)
        if (py.PyList_GetItem(callbacks, i) == our_callback)
            py.PyList_SetSlice(callbacks, i, i + 1, NULL);
    py.Py_DecRef(our_callback);
    py.Py_DecRef(callbacks);
}
