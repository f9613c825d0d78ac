"""Holds each row of the layout table against the headers of the interpreter that it describes."""

import subprocess
from pathlib import Path

import pytest
from sampled_job import ROOT, each_python, evaluate, has_gil, minor_of

# It is loaded into the interpreter, whose own _Py_DebugOffsets it then reads.
CHECKER = """
#define Py_BUILD_CORE
#define NDEBUG
#include <Python.h>
%s
#include "observe/python/layout.c"
static bool read_self(void *context, uint64_t address, void *buffer, size_t size) {
    return memcpy(buffer, (void *)address, size);
}
_Static_assert(offsetof(struct _gil_runtime_state, switch_mutex) < PYTHON_GIL_SIZE, "");
#define CHECK(ours, theirs) \\
    if (layout.ours != (theirs)) \\
        failed = printf(#ours " is %%d, not %%d\\n", (int)layout.ours, (int)(theirs));
int check(void) {
    struct python_layout layout;
    int failed = !python_layout_load(
        PY_MINOR_VERSION, &(struct python_reader){read_self}, (uint64_t)&_PyRuntime, &layout);
    %s
    return failed;
}
"""


def headers(minor):
    return [
        "frameobject.h",
        "internal/pycore_pystate.h",
        *["internal/pycore_interp.h", "internal/pycore_runtime.h"] * (minor >= 9),
        *["internal/pycore_frame.h"] * (minor >= 11),
        *["internal/pycore_interpframe.h"] * (minor >= 14),
    ]


def frame_fields(minor, free_threaded):
    if minor <= 10:
        state = "f_state" if minor == 10 else "f_executing"
        return {"caller": "f_back", "code": "f_code", "instruction": "f_lasti", "state": state}
    return {
        "caller": "previous",
        "code": "f_executable" if minor >= 13 else "f_code",
        "instruction": "instr_ptr" if minor >= 13 else "prev_instr",
        "state": "owner",
        "stack_top": minor <= 13 and "stacktop",
        "is_entry": minor == 11 and "is_entry",
        "bytecode_index": minor >= 14 and free_threaded and "tlbc_index",
    }


def structures(minor, free_threaded):
    """Our prefix, CPython's type, and its name for each of our fields, or False where it has none."""
    return [
        (
            "runtime",
            "_PyRuntimeState",
            {"interpreters": "interpreters.head", "gil": minor <= 11 and "ceval.gil"},
        ),
        (
            "interpreter",
            "PyInterpreterState",
            {
                "next": "next",
                "threads": "threads.head" if minor >= 11 else "tstate_head",
                "gil": minor >= 12 and "ceval.gil",
            },
        ),
        (
            "thread",
            "PyThreadState",
            {
                "next": "next",
                "interpreter": "interp",
                "pthread": "thread_id",
                "frame": "frame" if minor <= 10 else "cframe" if minor <= 12 else "current_frame",
                "serial": "native_thread_id" if minor >= 11 else "id",
            },
        ),
        (
            "cframe",
            "_PyCFrame",
            {"frame": minor in (11, 12) and "current_frame", "previous": minor in (11, 12) and "previous"},
        ),
        (
            "frame",
            "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject",
            frame_fields(minor, free_threaded),
        ),
        (
            "code",
            "PyCodeObject",
            {
                "file": "co_filename",
                "name": "co_qualname" if minor >= 11 else "co_name",
                "first_line": "co_firstlineno",
                "line_table": "co_linetable" if minor >= 10 else "co_lnotab",
                "bytecode": minor >= 11 and "co_code_adaptive",
                "bytecode_copies": minor >= 14 and free_threaded and "co_tlbc",
                "first_traceable": minor >= 11 and "_co_firsttraceable",
                "version": minor >= 12 and "co_version",
            },
        ),
        ("object", "PyVarObject", {"type": "ob_base.ob_type", "size": "ob_size"}),
        ("type", "PyTypeObject", {"name": "tp_name"}),
        ("bytes", "PyBytesObject", {"data": "ob_sval"}),
        ("string", "PyASCIIObject", {"length": "length", "state": "state"}),
    ]


def checks(minor, free_threaded):
    for prefix, structure, fields in structures(minor, free_threaded):
        for ours, theirs in fields.items():
            yield f"at.{prefix}_{ours}", f"offsetof({structure}, {theirs})" if theirs else "0"
    yield "at.gil_holder - layout.at.gil_start", "offsetof(struct _gil_runtime_state, last_holder)"
    yield "at.gil_locked - layout.at.gil_start", "offsetof(struct _gil_runtime_state, locked)"
    collector = "PyInterpreterState" if minor >= 9 else "_PyRuntimeState"
    yield "at.interpreter_gc + layout.at.gc_collecting", f"offsetof({collector}, gc.collecting)"
    yield "at.string_ascii_data", "sizeof(PyASCIIObject)"
    yield "string_compact_size", "sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject)"
    if minor <= 12:
        yield "runtime_initialized", "offsetof(_PyRuntimeState, initialized)"


@each_python
def test_the_layout_equals_the_headers(python, tmp_path):
    include, minor = Path(evaluate(python, "sysconfig.get_path('include')")), minor_of(python)
    if not (include / "Python.h").exists():
        pytest.skip(f"{python} has no headers")
    source = CHECKER % (
        "\n".join(f"#include <{header}>" for header in headers(minor)),
        "\n".join(f"CHECK({ours}, {theirs})" for ours, theirs in checks(minor, not has_gil(python))),
    )
    library = tmp_path / "checker.so"
    folders = [f"-I{folder}" for folder in (ROOT / "src", include, include / "internal/mimalloc")]
    subprocess.run(
        ["cc", "-w", "-shared", "-fPIC", *folders, "-o", library, "-xc", "-"],
        input=source,
        text=True,
        check=True,
    )
    program = "import ctypes, sys; sys.exit(ctypes.PyDLL(sys.argv[1]).check())"
    run = subprocess.run([python, "-c", program, library], capture_output=True, text=True, check=False)
    assert (run.stdout + run.stderr, run.returncode) == ("", 0)
