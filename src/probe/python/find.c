#include "probe/python/find.h"

#include "probe/python/frames.h"

#include <stdio.h>

#define LONGEST_QUALNAME 512
#define MOST_VISITS 1024
#define TYPE_FLAGS 168
#define TYPE_TRAVERSE 184
#define TYPE_HAS_GC (1UL << 14)

typedef int traversal(py_object *object, py_visitor *visit, void *context);

struct search {
    py_object *queue[MOST_VISITS];
    size_t count;
};

static bool is_named(py_object *code, const char *name) {
    PY_OWNED *own = py_attribute(code, "co_name");
    PY_OWNED *wanted = py.PyUnicode_FromString(name);
    return own && wanted && py.PyUnicode_Compare(own, wanted) == 0;
}

/* Classes, modules and their namespaces lead everywhere. */
static int enqueue(py_object *object, void *context) {
    struct search *search = context;
    if (!(FIELD(unsigned long, py_type_of(object), TYPE_FLAGS) & TYPE_HAS_GC) ||
        py_is(object, py.PyType_Type) || py_is(object, py.PyModule_Type) ||
        (py_is(object, py.PyDict_Type) && py.PyDict_GetItemString(object, "__spec__")))
        return 0;
    if (search->count == MOST_VISITS)
        return 1;
    search->queue[search->count++] = object;
    return 0;
}

/* A decorator keeps the function in a closure, a slot or an attribute: the nearest one of that name is it. */
static py_object *unwrap(py_object *object, const char *name) {
    struct search search = {.count = 0};
    enqueue(object, &search);
    for (size_t i = 0; i < search.count; i++) {
        py_object *next = search.queue[i];
        if (py_is(next, py.PyFunction_Type) && is_named(py.PyFunction_GetCode(next), name))
            return py.PyFunction_GetCode(next);
        FIELD(traversal *, py_type_of(next), TYPE_TRAVERSE)(next, enqueue, &search);
    }
    /* Another name for a function. One with a closure may be a wrapper, whose code many others share. */
    bool is_alias = py_is(object, py.PyFunction_Type) && !py.PyFunction_GetClosure(object);
    return is_alias ? py.PyFunction_GetCode(object) : NULL;
}

/* Of a function or a class that is defined inside. The outer code keeps it alive. */
static py_object *inner_code(py_object *code, const char *name) {
    PY_OWNED *constants = py_attribute(code, "co_consts");
    for (ssize_t i = 0; constants && i < py.PyTuple_Size(constants); i++) {
        py_object *constant = py.PyTuple_GetItem(constants, i);
        if (py_is(constant, py.PyCode_Type) && is_named(constant, name))
            return constant;
    }
    return NULL;
}

/* Of a class, or of the class of an instance. */
static py_object *member(py_object *owner, const char *name) {
    PY_OWNED *key = py.PyUnicode_InternFromString(name);
    return key ? py._PyType_Lookup(py_is(owner, py.PyType_Type) ? owner : py_type_of(owner), key) : NULL;
}

py_object *find_code(py_object *module_names, const char *qualname) {
    char parts[LONGEST_QUALNAME], *rest = parts;
    snprintf(parts, sizeof parts, "%s", qualname);
    const char *name = strsep(&rest, ".");
    py_object *object = py.PyDict_GetItemString(module_names, name);
    while (object && rest && *rest != '<')
        object = member(object, name = strsep(&rest, "."));
    py_object *code = object ? unwrap(object, name) : NULL;
    while (code && (name = strsep(&rest, ".")))
        code = strcmp(name, "<locals>") == 0 ? code : inner_code(code, name);
    py.PyErr_Clear();
    py.Py_IncRef(code);
    return code;
}

void find_compiled_copies(py_object *code, void (*visit)(py_object *copy)) {
    py_object *dynamo = py_module_names("torch._C._dynamo.eval_frame");
    py_object *list_entries = dynamo ? py.PyDict_GetItemString(dynamo, "_debug_get_cache_entry_list") : NULL;
    PY_OWNED *entries = list_entries ? py.PyObject_CallFunction(list_entries, "O", code) : NULL;
    for (ssize_t i = 0; py_is(entries, py.PyList_Type) && i < py.PyList_Size(entries); i++) {
        PY_OWNED *copy = py_attribute(py.PyList_GetItem(entries, i), "code");
        if (py_is(copy, py.PyCode_Type))
            visit(copy);
    }
    py.PyErr_Clear();
}

size_t find_parameter(py_object *code, const char *name) {
    PY_OWNED *names = py_attribute(code, "co_varnames");
    for (ssize_t i = 0; names && i < py.PyTuple_Size(names); i++) {
        const char *text = py.PyUnicode_AsUTF8(py.PyTuple_GetItem(names, i));
        if (text && strcmp(text, name) == 0)
            return (size_t)i;
    }
    return SIZE_MAX;
}
