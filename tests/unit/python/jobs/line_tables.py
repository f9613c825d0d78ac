"""Prints the line tables of some library modules, with the interpreter's own line for each code unit."""

import argparse
import asyncio.base_events
import dis
import json
import sys
import types


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_objects(constant)


def lines_of(code):
    if sys.version_info >= (3, 10):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), []
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts[offset] if offset in starts else lines[-1])
    return lines


sources = ["x = [" + "\n" * 5000 + "y," + "z," * 500 + "\n" * 300 + "f(\n\ny)]"]
for module in (argparse, asyncio.base_events, dis):
    with open(module.__file__, encoding="utf-8") as file:
        sources.append(file.read())
field = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
codes = [code for source in sources for code in code_objects(compile(source, "source", "exec"))]
print(json.dumps([[code.co_firstlineno, getattr(code, field).hex(), lines_of(code)] for code in codes]))
