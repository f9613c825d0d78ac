"""Runs each line of its input as Python, with builds of annotated.c at hand, and prints `result`."""

import _ctypes
import ctypes
import json
import sys
import threading
from pathlib import Path


class Library:
    def __init__(self, name):
        self.handle = ctypes.CDLL(f"{sys.argv[1]}/lib{name}.so")

    def __getattr__(self, name):
        function = getattr(self.handle, name)
        function.restype = ctypes.c_uint64 if name in ("start", "domain", "string") else ctypes.c_int
        return lambda *values: function(*(ctypes.c_uint64(v) if isinstance(v, int) else v for v in values))

    def unload(self):
        _ctypes.dlclose(self.handle._handle)


def load(build):
    return Library(f"annotated_{build}")


def on_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()


def is_hooked(library):
    """A start returns an id only to a tool."""
    id = library.start(b"is hooked")
    library.end(id)
    return id != 0


def data_of(file_name):
    """The writable memory of a library, as a hash."""
    rows = [line.split() for line in Path("/proc/self/maps").read_text().splitlines() if file_name in line]
    bounds = [[int(end, 16) for end in row[0].split("-")] for row in rows if "w" in row[1]]
    assert bounds
    return hash(tuple(ctypes.string_at(start, end - start) for start, end in bounds))


print("ready", flush=True)
for line in sys.stdin:
    result = None
    exec(line)
    print("done", json.dumps(result), flush=True)
