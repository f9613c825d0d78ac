/* From 3.12: sys.monitoring, under a tool id of our own. The job's hooks have theirs, and are not touched. */

#include "probe/python/code_names.h"
#include "probe/python/fusing.h"
#include "probe/python/hooks.h"

#define FIRST_FREE_TOOL 3 /* the others have owners by convention */
#define LAST_FREE_TOOL 4
#define CODE_CREATED 0

enum event {
    EVENT_START = 1 << 0,
    EVENT_RESUME = 1 << 1,
    EVENT_RETURN = 1 << 2,
    EVENT_YIELD = 1 << 3,
};

static struct {
    py_object *module;
    int tool, code_watcher;
    unsigned uses;
    long unwind_event, throw_event; /* their numbers differ between versions */
} monitoring;

static py_frame *current_frame(void) {
    return thread_innermost_frame(py.PyThreadState_Get());
}

/* None needs no reference in these versions. */
static py_object *enter(bool is_beginning) {
    py_frame *frame = current_frame();
    if (is_beginning && *watch_filter_slot(frame_code(frame)))
        watch_on_enter(frame);
    calls_on_enter(frame, frame_caller(frame));
    return py._Py_NoneStruct;
}

static py_object *leave(bool has_ended, py_object *result) {
    py_frame *frame = current_frame();
    calls_on_leave(frame);
    if (has_ended && *watch_filter_slot(frame_code(frame)))
        watch_on_leave(frame, result);
    return py._Py_NoneStruct;
}

/* The arguments are the code, an offset in it, and a value or an exception. */
#define CALLBACK(name, action)                                                                  \
    static py_object *name##_function(py_object *self, py_object *const *args, ssize_t count) { \
        (void)self, (void)args, (void)count;                                                    \
        return action;                                                                          \
    }                                                                                           \
    static const struct py_method name = {"gputap", name##_function, PY_FASTCALL, NULL}

CALLBACK(on_start, enter(true));
CALLBACK(on_resume, enter(false));
CALLBACK(on_return, leave(true, args[2]));
CALLBACK(on_yield, leave(false, NULL));
CALLBACK(on_unwind, leave(true, NULL));

static int on_code_event(int event, py_object *code) {
    if (event == CODE_CREATED && *watch_filter_slot(code))
        watch_on_new_code(code);
    return 0;
}

/* Gives up what a call returned. */
static bool succeeded(py_object *result) {
    py.Py_DecRef(result);
    py.PyErr_Clear();
    return result;
}

static void register_callback(long event, const struct py_method *method) {
    PY_OWNED *callback = method ? py.PyCFunction_NewEx(method, NULL, NULL) : NULL;
    succeeded(py.PyObject_CallMethod(monitoring.module, "register_callback", "ilO", monitoring.tool, event,
                                     callback ? callback : py._Py_NoneStruct));
}

static void register_callbacks(bool on) {
    register_callback(EVENT_START, on ? &on_start : NULL);
    register_callback(EVENT_RESUME, on ? &on_resume : NULL);
    register_callback(monitoring.throw_event, on ? &on_resume : NULL);
    register_callback(EVENT_RETURN, on ? &on_return : NULL);
    register_callback(EVENT_YIELD, on ? &on_yield : NULL);
    register_callback(monitoring.unwind_event, on ? &on_unwind : NULL);
}

static bool take_tool(void) {
    py_object *module = py.PySys_GetObject("monitoring");
    PY_OWNED *events = py_attribute(module, "events");
    monitoring.unwind_event = py_integer_attribute(events, "PY_UNWIND", 0);
    monitoring.throw_event = py_integer_attribute(events, "PY_THROW", 0);
    for (monitoring.tool = LAST_FREE_TOOL; events && monitoring.tool >= FIRST_FREE_TOOL; monitoring.tool--) {
        if (!succeeded(py.PyObject_CallMethod(module, "use_tool_id", "is", monitoring.tool, "gputap")))
            continue;
        py.Py_IncRef(monitoring.module = module);
        register_callbacks(true);
        return true;
    }
    return false;
}

/* An exception's leaving cannot be asked for by code. It changes no bytecode, so it is next to free. */
static void set_uses(unsigned uses) {
    long events = uses ? monitoring.unwind_event : 0;
    if (uses & HOOK_EVERY_CALL)
        events |= EVENT_START | EVENT_RESUME | EVENT_RETURN | EVENT_YIELD | monitoring.throw_event;
    succeeded(py.PyObject_CallMethod(monitoring.module, "set_events", "il", monitoring.tool, events));
    monitoring.uses = uses;
}

static const char *add_use(enum hook_use use) {
    if (!monitoring.uses && !take_tool())
        return "other tools in the job hold both of sys.monitoring's free ids, 3 and 4; stop one of them";
    set_uses(monitoring.uses | use);
    if (use == HOOK_WATCH)
        monitoring.code_watcher = py.PyCode_AddWatcher(on_code_event);
    py.PyErr_Clear();
    return NULL;
}

static void select_code(py_object *code, bool selected) {
    succeeded(py.PyObject_CallMethod(monitoring.module, "set_local_events", "iOi", monitoring.tool, code,
                                     selected ? EVENT_START | EVENT_RETURN : 0));
    if (!selected && py.minor == 12)
        fuse_instructions(code);
}

/* Code sheds its instrumentation when it next runs, and is split again then; or now, if its events change. */
static void restore_code(py_object *code) {
    PY_OWNED *events =
        py.PyObject_CallMethod(monitoring.module, "get_local_events", "iO", monitoring.tool, code);
    if (!events || py.PyObject_IsTrue(events))
        return;
    select_code(code, true);
    select_code(code, false);
}

static void remove_use(enum hook_use use) {
    if (use == HOOK_WATCH && monitoring.code_watcher >= 0)
        py.PyCode_ClearWatcher(monitoring.code_watcher);
    set_uses(monitoring.uses & ~use);
    if (use == HOOK_EVERY_CALL && py.minor == 12)
        code_names_each(restore_code);
    if (monitoring.uses)
        return;
    register_callbacks(false);
    succeeded(py.PyObject_CallMethod(monitoring.module, "free_tool_id", "i", monitoring.tool));
    py.Py_DecRef(monitoring.module);
}

static bool are_displaced(void) {
    return false;
}

const struct python_hooks monitoring_hooks = {add_use, remove_use, select_code, are_displaced};
