#pragma once

/* CPython's C API, found in the job by name: 3.8 to 3.14, linked statically or not. Objects are opaque, and
 * every function keeps its documented meaning. Call them with the GIL only, as `py.PyLong_AsLong(x)`. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct py_object py_object;
typedef struct py_thread py_thread;
typedef struct py_interpreter py_interpreter;

/* PyMethodDef, with METH_FASTCALL. */
#define PY_FASTCALL 0x80
struct py_method {
    const char *name;
    py_object *(*function)(py_object *self, py_object *const *args, ssize_t count);
    int flags;
    const char *doc;
};

typedef int py_visitor(py_object *object, void *context);

/* Those that every version has. */
#define PY_FUNCTIONS(F)                                                                     \
    F(int, Py_IsInitialized, (void))                                                        \
    F(const char *, Py_GetVersion, (void))                                                  \
    F(void, Py_IncRef, (py_object *))                                                       \
    F(void, Py_DecRef, (py_object *))                                                       \
    F(py_object *, Py_BuildValue, (const char *, ...))                                      \
    F(int, PyGILState_Ensure, (void))                                                       \
    F(py_thread *, PyGILState_GetThisThreadState, (void))                                   \
    F(void, PyGILState_Release, (int))                                                      \
    F(py_thread *, PyEval_SaveThread, (void))                                               \
    F(void, PyEval_RestoreThread, (py_thread *))                                            \
    F(py_object *, PyEval_GetFrame, (void))                                                 \
    F(py_thread *, PyThreadState_Get, (void))                                               \
    F(py_object *, PyThreadState_GetDict, (void))                                           \
    F(py_thread *, PyThreadState_Next, (py_thread *))                                       \
    F(py_interpreter *, PyInterpreterState_Main, (void))                                    \
    F(py_interpreter *, PyInterpreterState_Head, (void))                                    \
    F(py_thread *, PyInterpreterState_ThreadHead, (py_interpreter *))                       \
    F(py_object *, PyErr_Occurred, (void))                                                  \
    F(void, PyErr_Clear, (void))                                                            \
    F(void, PyErr_Fetch, (py_object **, py_object **, py_object **))                        \
    F(void, PyErr_Restore, (py_object *, py_object *, py_object *))                         \
    F(py_object *, PySys_GetObject, (const char *))                                         \
    F(py_object *, PyImport_GetModuleDict, (void))                                          \
    F(py_object *, PyImport_ImportModule, (const char *))                                   \
    F(py_object *, PyModule_GetDict, (py_object *))                                         \
    F(py_object *, PyObject_GetAttr, (py_object *, py_object *))                            \
    F(int, PyUnicode_Compare, (py_object *, py_object *))                                   \
    F(py_object *, PyFunction_GetClosure, (py_object *))                                    \
    F(py_object *, PyUnicode_InternFromString, (const char *))                              \
    F(py_object *, PyObject_GetAttrString, (py_object *, const char *))                     \
    F(py_object *, PyObject_GenericGetAttr, (py_object *, py_object *))                     \
    F(py_object *, PyObject_GenericGetDict, (py_object *, void *))                          \
    F(py_object *, PyObject_GetItem, (py_object *, py_object *))                            \
    F(py_object *, PyObject_Call, (py_object *, py_object *, py_object *))                  \
    F(py_object *, PyObject_CallFunction, (py_object *, const char *, ...))                 \
    F(py_object *, PyObject_CallMethod, (py_object *, const char *, const char *, ...))     \
    F(py_object *, PyObject_Str, (py_object *))                                             \
    F(py_object *, PyObject_GetIter, (py_object *))                                         \
    F(py_object *, PyIter_Next, (py_object *))                                              \
    F(int, PyObject_IsTrue, (py_object *))                                                  \
    F(int, PyObject_IsInstance, (py_object *, py_object *))                                 \
    F(ssize_t, PyObject_Size, (py_object *))                                                \
    F(int, PyType_IsSubtype, (py_object *, py_object *))                                    \
    F(py_object *, _PyType_Lookup, (py_object *, py_object *))                              \
    F(py_object *, PySequence_GetItem, (py_object *, ssize_t))                              \
    F(ssize_t, PyTuple_Size, (py_object *))                                                 \
    F(py_object *, PyTuple_GetItem, (py_object *, ssize_t))                                 \
    F(ssize_t, PyList_Size, (py_object *))                                                  \
    F(py_object *, PyList_GetItem, (py_object *, ssize_t))                                  \
    F(int, PyList_Append, (py_object *, py_object *))                                       \
    F(int, PyList_SetSlice, (py_object *, ssize_t, ssize_t, py_object *))                   \
    F(ssize_t, PyDict_Size, (py_object *))                                                  \
    F(py_object *, PyDict_GetItem, (py_object *, py_object *))                              \
    F(py_object *, PyDict_GetItemString, (py_object *, const char *))                       \
    F(int, PyDict_SetItemString, (py_object *, const char *, py_object *))                  \
    F(int, PyDict_Next, (py_object *, ssize_t *, py_object **, py_object **))               \
    F(long, PyLong_AsLong, (py_object *))                                                   \
    F(long long, PyLong_AsLongLong, (py_object *))                                          \
    F(void *, PyLong_AsVoidPtr, (py_object *))                                              \
    F(double, PyFloat_AsDouble, (py_object *))                                              \
    F(const char *, PyUnicode_AsUTF8, (py_object *))                                        \
    F(py_object *, PyUnicode_FromString, (const char *))                                    \
    F(py_object *, PyUnicode_AsEncodedString, (py_object *, const char *, const char *))    \
    F(char *, PyBytes_AsString, (py_object *))                                              \
    F(py_object *, PyCFunction_NewEx, (const struct py_method *, py_object *, py_object *)) \
    F(py_object *, PyCapsule_New, (void *, const char *, void (*)(py_object *)))            \
    F(py_object *, PyFunction_GetCode, (py_object *))

/* NULL in the versions that lack them. */
#define PY_OPTIONAL_FUNCTIONS(F)                                              \
    F(void *, _PyInterpreterState_GetEvalFrameFunc, (py_interpreter *))       \
    F(void, _PyInterpreterState_SetEvalFrameFunc, (py_interpreter *, void *)) \
    F(int, PyCode_AddWatcher, (int (*)(int, py_object *)))                    \
    F(int, PyCode_ClearWatcher, (int))

/* Addresses, as `py.PyFloat_Type`. */
#define PY_OBJECTS(O)           \
    O(_Py_NoneStruct)           \
    O(_PyEval_EvalFrameDefault) \
    O(_PyRuntime)               \
    O(PyCell_Type)              \
    O(PyCode_Type)              \
    O(PyDict_Type)              \
    O(PyFloat_Type)             \
    O(PyFunction_Type)          \
    O(PyList_Type)              \
    O(PyLong_Type)              \
    O(PyMemberDescr_Type)       \
    O(PyModule_Type)            \
    O(PyTuple_Type)             \
    O(PyType_Type)              \
    O(PyUnicode_Type)

/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#define PY_DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
#define PY_DECLARE_OBJECT(name) py_object *name;
/* NOLINTEND(bugprone-macro-parentheses) */

struct python_api {
    int minor; /* of the version: 12 for 3.12 */
    PY_FUNCTIONS(PY_DECLARE_FUNCTION)
    PY_OPTIONAL_FUNCTIONS(PY_DECLARE_FUNCTION)
    PY_OBJECTS(PY_DECLARE_OBJECT)
};

/* Filled before any callback or task runs. */
extern struct python_api py;

static inline void py_release(py_object **object) {
    py.Py_DecRef(*object);
}

/* A new reference, or NULL, that is given up at the end of its scope. */
#define PY_OWNED __attribute__((cleanup(py_release))) py_object

/* Borrowed. */
static inline py_object *py_type_of(py_object *object) {
    return ((py_object **)object)[1];
}

/* Of a type: "Tensor" for a class written in Python, "numpy.ndarray" for one written in C. */
static inline const char *py_type_name(py_object *type) {
    return ((const char **)type)[3];
}

/* Like isinstance, but it runs none of the job's code. False for NULL. */
static inline bool py_is(py_object *object, py_object *type) {
    return object && py.PyType_IsSubtype(py_type_of(object), type);
}

#define PYTHON_NOT_RUNNING "the process's Python has not started yet, or has shut down"

/* Fills `py`. Returns why that cannot be done, for now or for good, or NULL. For the probe's thread. */
const char *py_bind(void);

/* These two take NULL, and clear the error where they fail. The first gives a new reference, or NULL. */
py_object *py_attribute(py_object *object, const char *name);
long py_integer_attribute(py_object *object, const char *name, long fallback);
/* The namespace of a module that the job has imported, or NULL. Borrowed. */
py_object *py_module_names(const char *name);
/* One that is compiled into the interpreter, whether or not it was imported. A new reference, or NULL. */
py_object *py_builtin_module(const char *module_name);
