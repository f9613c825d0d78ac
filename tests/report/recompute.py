"""Prints a profile's figures as JSON, from its recorded tables alone. It needs pandas.

It shares no method with gputap's one pass in fixed memory: it reads no summary, and holds every row at once.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import pandas as pd

COMM = re.compile(
    r"[nr]ccl|dpsk::ep::|deep_ep|multimem_all_reduce|cross_device_reduce|all_?reduce_?(kernel|fusion)|nvshmem",
    re.IGNORECASE,
)
CLASSES = ("compute", "comm", "memcpy", "memset")
GAPS_PER_DEVICE = 20
# Each holds while these classes of work are under way.
CONDITIONS = {
    "span_ns": lambda active: True,
    "busy_ns": lambda active: active,
    "idle_ns": lambda active: not active,
    "compute_ns": lambda active: "compute" in active,
    "comm_ns": lambda active: "comm" in active,
    "memory_ns": lambda active: active & {"memcpy", "memset"},
    "exposed_comm_ns": lambda active: "comm" in active and "compute" not in active,
    "exposed_memory_ns": lambda active: active and not active & {"compute", "comm"},
    "overlap_ns": lambda active: active >= {"compute", "comm"},
}


def read(profile, table, process):
    parts = sorted((profile / table / f"process={process}").glob("*.parquet"))
    return [row for part in parts for row in pd.read_parquet(part).to_dict("records")]


def stretches(events):
    """Cuts a device's span at every start and end, into (start, end, the classes under way)."""
    changes = {}
    for event in events:
        changes.setdefault(event["start_ns"], Counter())[event["class"]] += 1
        changes.setdefault(event["end_ns"], Counter())[event["class"]] -= 1
    times, running = sorted(changes), Counter()
    for start, end in zip(times, times[1:]):  # noqa: RUF007
        running.update(changes[start])
        yield start, end, set(+running)


def device_figures(events):
    devices, gaps = {}, {}
    for device in {event["device"] for event in events}:
        cut = list(stretches([event for event in events if event["device"] == device]))
        devices[device] = {
            key: sum(end - start for start, end, active in cut if holds(active))
            for key, holds in CONDITIONS.items()
        }
        idle = [(start, end) for start, end, active in cut if not active]
        gaps[device] = sorted(idle, key=lambda gap: (gap[0] - gap[1], gap[0]))[:GAPS_PER_DEVICE]
    return devices, gaps


def kernel_figures(events):
    durations = {}
    for event in events:
        if event["kind"] == "kernel":
            durations.setdefault(event["name"], []).append(event["end_ns"] - event["start_ns"])
    kernels = []
    for name, times in durations.items():
        times.sort()
        ranked = {"median_ns": times[(len(times) - 1) // 2], "p99_ns": times[(99 * len(times) - 1) // 100]}
        extremes = {"min_ns": times[0], "max_ns": times[-1]}
        kernels.append({"name": name, "count": len(times), "total_ns": sum(times), **ranked, **extremes})
    return sorted(kernels, key=lambda kernel: (-kernel["total_ns"], kernel["name"]))


def caused_by_call(events, calls, names):
    """For each call's name, the number of GPU events that it caused, and their time."""
    first_call = {}
    for call in calls:
        if call["correlation_id"] and call["kind"] != "sync":
            first_call.setdefault(call["correlation_id"], names[call["name_id"]])
    caused = {}
    for event in events:
        if event["correlation_id"] in first_call:
            sums = caused.setdefault(first_call[event["correlation_id"]], [0, 0])
            sums[0] += 1
            sums[1] += event["end_ns"] - event["start_ns"]
    return caused


def counted_threads(samples, calls, pid):
    """The threads that docs/report.md does not leave out as idle."""
    threads, working = {sample["tid"] for sample in samples}, {call["tid"] for call in calls}
    for tid in threads - working:
        own = pd.DataFrame(sample for sample in samples if sample["tid"] == tid)
        total = own.weight_ns.sum()
        active = max((own.weight_ns * own.on_cpu).sum(), (own.weight_ns * own.holds_gil).sum())
        if active >= 0.02 * total or own.groupby("stack_id").weight_ns.sum().max() < 0.9 * total:
            working.add(tid)
    return threads & working or threads & {pid} or threads


def function_figures(samples, stacks, names):
    frames = {frame["id"]: frame for frame in stacks}
    self_ns, total_ns = Counter(), Counter()
    for sample in samples:
        functions, frame = [], frames.get(sample["stack_id"])
        while frame:
            functions.append((names[frame["function_id"]], names[frame["file_id"]], frame["first_line"]))
            frame = frames.get(frame["parent_id"])
        self_ns.update(dict.fromkeys(functions[:1], sample["weight_ns"]))
        total_ns.update(dict.fromkeys(functions, sample["weight_ns"]))
    return [[*function, self_ns[function], total_ns[function]] for function in total_ns]


def process_figures(profile, index, process):
    names = {row["id"]: row["text"] for row in read(profile, "names", index)}
    events, calls, samples, stacks = (
        read(profile, table, index)
        for table in ("gpu_events", "api_calls", "python_samples", "python_stacks")
    )
    for event in events:
        event["name"] = names[event["name_id"]]
        kernel_class = "comm" if COMM.search(event["name"]) else "compute"
        event["class"] = kernel_class if event["kind"] == "kernel" else event["kind"]
    counts = Counter(event["class"] for event in events)
    devices, gaps = device_figures(events)
    counted = counted_threads(samples, calls, process["pid"])
    return {
        "gpu_events": {"all": len(events), **{name: counts[name] for name in CLASSES}},
        "gpu_events_dropped": sum(s["dropped"] for s in process["sources"] if s["name"] == "kernels"),
        "gpu_time": {key: sum(device[key] for device in devices.values()) for key in CONDITIONS},
        "devices": devices,
        "kernels": kernel_figures(events),
        "caused": caused_by_call(events, calls, names),
        "gaps": gaps,
        "functions": function_figures([s for s in samples if s["tid"] in counted], stacks, names),
    }


def main():
    profile = Path(sys.argv[1])
    processes = json.loads((profile / "manifest.json").read_text())["processes"]
    json.dump([process_figures(profile, *entry) for entry in enumerate(processes)], sys.stdout)


if __name__ == "__main__":
    main()
