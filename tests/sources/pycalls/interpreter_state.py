"""For a job: all that a hook could leave behind in its interpreter. It runs on CPython 3.8 and later."""

import ctypes
import dis
import gc
import sys

MINOR = sys.version_info[1]
TRACE_HOOK_OFFSET = 72 if MINOR == 11 else 64
CFRAME_OFFSET_IN_3_11 = 56
EVALUATOR_OFFSET_IN_3_8 = 568


def call(name, *pointers):
    function = getattr(ctypes.pythonapi, name)
    function.restype, function.argtypes = ctypes.c_void_p, [ctypes.c_void_p] * len(pointers)
    return function(*pointers)


def word_at(address):
    return ctypes.c_void_p.from_address(address).value


def thread_states():
    state = call("PyInterpreterState_ThreadHead", call("PyInterpreterState_Main"))
    while state:
        yield state
        state = call("PyThreadState_Next", state)


def evaluator():
    interpreter = call("PyInterpreterState_Main")
    if MINOR == 8:
        return word_at(interpreter + EVALUATOR_OFFSET_IN_3_8)
    return call("_PyInterpreterState_GetEvalFrameFunc", interpreter)


def monitoring(codes):
    tools = {}
    for tool in (3, 4):
        name = sys.monitoring.get_tool(tool)
        if name is None:
            # Freeing an id need not clear what it had.
            sys.monitoring.use_tool_id(tool, "test")
            callbacks = [sys.monitoring.register_callback(tool, 1 << bit, None) for bit in range(15)]
            events = [sys.monitoring.get_local_events(tool, code) for code in codes]
            name = repr([item for item in (*callbacks, *events, sys.monitoring.get_events(tool)) if item])
            sys.monitoring.free_tool_id(tool)
        tools[str(tool)] = name
    return tools


def bytecode(code):
    return [instruction.opname for instruction in dis.get_instructions(code, adaptive=True)]


def hooks(*functions):
    """The functions must have run since any hook was taken out: only then is their bytecode restored."""
    codes = [function.__code__ for function in functions]
    state = {"gc": len(gc.callbacks), "references": [sys.getrefcount(code) for code in codes]}
    state["threads"] = len(list(thread_states()))
    if MINOR >= 12:
        return {**state, "tools": monitoring(codes), "bytecode": [bytecode(code) for code in codes]}
    trace_hooks = [word_at(thread + TRACE_HOOK_OFFSET) for thread in thread_states()]
    if MINOR == 11:
        cframe = ctypes.c_void_p.from_address(call("PyThreadState_Get") + CFRAME_OFFSET_IN_3_11).value
        state["slow_mode"] = ctypes.c_uint8.from_address(cframe).value
    return {**state, "evaluator": evaluator(), "trace_hooks": trace_hooks}
