#include "probe/steps/objects.h"

/* PyTypeObject.tp_descr_get, in words. */
#define DESCRIPTOR_GET_WORD 34

static py_object *quietly(py_object *result) {
    if (!result)
        py.PyErr_Clear();
    return result;
}

py_object *object_field(py_object *object, const char *name) {
    PY_OWNED *key = object ? quietly(py.PyUnicode_FromString(name)) : NULL;
    if (!key)
        return NULL;
    py_object *member = py._PyType_Lookup(py_type_of(object), key);
    if (member && py_type_of(member) != py.PyMemberDescr_Type &&
        ((void **)py_type_of(member))[DESCRIPTOR_GET_WORD])
        return NULL;
    return quietly(py.PyObject_GenericGetAttr(object, key));
}

ssize_t object_length(py_object *sequence) {
    return py_is(sequence, py.PyList_Type)    ? py.PyList_Size(sequence)
           : py_is(sequence, py.PyTuple_Type) ? py.PyTuple_Size(sequence)
                                              : -1;
}

py_object *object_item(py_object *sequence, ssize_t index) {
    if (index >= object_length(sequence))
        return NULL;
    return (py_is(sequence, py.PyList_Type) ? py.PyList_GetItem : py.PyTuple_GetItem)(sequence, index);
}

int64_t object_integer(py_object *object) {
    int64_t number = py_is(object, py.PyLong_Type) ? py.PyLong_AsLongLong(object) : -1;
    py.PyErr_Clear();
    return number;
}

py_object *object_of_module(const char *module, const char *name) {
    py_object *names = py_module_names(module);
    return names ? py.PyDict_GetItemString(names, name) : NULL;
}

static int64_t call_for_integer(py_object *object, const char *method) {
    PY_OWNED *result = quietly(py.PyObject_CallMethod(object, method, NULL));
    return object_integer(result);
}

/* Under a mode, such as that of torch.set_default_device, a tensor's every method would run Python. */
static py_object *suspend_modes(py_object *tensor) {
    py_object *guard_type = object_of_module("torch._C", "DisableTorchFunction");
    if (!tensor || py_type_of(tensor) != object_of_module("torch", "Tensor") || !guard_type)
        return NULL;
    py_object *guard = quietly(py.PyObject_CallFunction(guard_type, NULL));
    if (guard)
        py.Py_DecRef(quietly(py.PyObject_CallMethod(guard, "__enter__", NULL)));
    return guard;
}

static void resume_modes(py_object **guard) {
    if (!*guard)
        return;
    py.Py_DecRef(quietly(py.PyObject_CallMethod(*guard, "__exit__", NULL)));
    py.Py_DecRef(*guard);
}

#define WITHOUT_MODES __attribute__((cleanup(resume_modes))) py_object

int64_t tensor_rows(py_object *tensor) {
    WITHOUT_MODES *guard = suspend_modes(tensor);
    PY_OWNED *shape = guard ? py_attribute(tensor, "shape") : NULL;
    return object_integer(object_item(shape, 0));
}

static bool find_stream(struct scalar_tensor *scalar) {
    py_object *current_stream = object_of_module("torch._C", "_cuda_getCurrentRawStream");
    PY_OWNED *stream =
        current_stream ? quietly(py.PyObject_CallFunction(current_stream, "i", scalar->device)) : NULL;
    scalar->stream = stream ? py.PyLong_AsVoidPtr(stream) : NULL;
    return stream;
}

bool tensor_find_scalar(py_object *tensor, struct scalar_tensor *scalar_ret) {
    static const char *const type_names[SCALAR_TYPE_COUNT] = {"float32", "float64", "float16", "bfloat16"};
    WITHOUT_MODES *guard = suspend_modes(tensor);
    if (!guard || call_for_integer(tensor, "numel") != 1 || call_for_integer(tensor, "is_neg") != 0)
        return false;
    PY_OWNED *dtype = py_attribute(tensor, "dtype");
    enum scalar_type type = 0;
    while (type < SCALAR_TYPE_COUNT && dtype != object_of_module("torch", type_names[type]))
        type++;
    bool is_cuda = py_integer_attribute(tensor, "is_cuda", 0);
    if (!dtype || type == SCALAR_TYPE_COUNT || !(is_cuda || py_integer_attribute(tensor, "is_cpu", 0)))
        return false;
    /* A wrapper that has no memory gives its offset, if anything. */
    int64_t address = call_for_integer(tensor, "data_ptr");
    if (address <= call_for_integer(tensor, "storage_offset") * (int64_t)sizeof(double))
        return false;
    *scalar_ret = (struct scalar_tensor){.address = address, .type = type, .device = -1};
    if (is_cuda)
        scalar_ret->device = (int)call_for_integer(tensor, "get_device");
    return !is_cuda || (scalar_ret->device >= 0 && find_stream(scalar_ret));
}
