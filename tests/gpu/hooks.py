"""Sees from outside which pointers of a library lead into the probe."""

from support import proc


def regions(pid, path_part):
    for line in proc.mappings(pid):
        if path_part in line:
            span, permissions = line.split()[:2]
            yield range(*(int(end, 16) for end in span.split("-"))), permissions


def protections(pid, library):
    return list(regions(pid, library))


def words(pid, library):
    """Each word of the library's data by its address: the writable part, and the read-only one before it."""
    parts = protections(pid, library)
    last_code = max(index for index, (_, permissions) in enumerate(parts) if "x" in permissions)
    found = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for span, _ in parts[last_code + 1 :][-2:]:
            memory.seek(span.start)
            found.update(zip(span[::8], memoryview(memory.read(len(span))).cast("Q")))
    return found


def hooked_slots(pid, library):
    code = [span for span, permissions in regions(pid, "/memfd:gputap") if "x" in permissions]
    return {address for address, word in words(pid, library).items() if any(word in span for span in code)}
