"""Writes small Nsight Systems, XPlane and rocprofv3 files.

As a script it writes the fuzzer's seeds: `vendor_files.py FOLDER` fills FOLDER/nsys, xplane and rocprofv3.
"""

import contextlib
import json
import sqlite3
import struct
import sys
from pathlib import Path

UNIX_START_NS = 1_800_000_000_000_000_000


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def write_sqlite(path, tables, script="", page_size=512):
    """`tables` has rows as dicts. A table gets the columns that its rows use, and a first `id` is its key."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA page_size = {page_size}; PRAGMA synchronous = OFF; BEGIN")
        for table, rows in tables.items():
            columns = list({column: None for row in rows for column in row})
            declared = [f"[{column}]" for column in columns]
            declared[0] += " INTEGER PRIMARY KEY" if columns[0] == "id" else ""
            db.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
            values = ([row.get(column) for column in columns] for row in rows)
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
        db.execute("COMMIT")
        db.executescript(script)
    return path


def nsys_kernel(start, end, pid=10, **more):
    return {
        "start": start,
        "end": end,
        "globalPid": global_id(pid),
        "deviceId": 0,
        "demangledName": 1,
        **more,
    }


def nsys_tables():
    """Pid 10 uses the host's card 1 as its device 0. Pid 11 is a shell."""
    strings = [
        "",
        "gemm",
        "cudaLaunchKernel_v7000",
        "cuMemAlloc_v2",
        "read",
        "main",
        "MPI_Allreduce",
        "ncclAllReduce",
    ]
    thread, process = {"globalTid": global_id(10, 12)}, {"globalPid": global_id(10), "deviceId": 0}
    shape = {"gridX": 4, "gridY": 3, "gridZ": 2, "blockX": 128, "blockY": 1, "blockZ": 1}
    resources = {"registersPerThread": 32, "staticSharedMemory": 16, "dynamicSharedMemory": 64}
    card = {
        "smCount": 132,
        "totalMemory": 80 << 30,
        "computeMajor": 9,
        "threadsPerWarp": 32,
        "maxWarpsPerSm": 64,
    }
    return {
        "StringIds": [{"id": index, "value": text} for index, text in enumerate(strings)],
        "CUPTI_ACTIVITY_KIND_KERNEL": [
            nsys_kernel(
                2000, 3000, streamId=7, correlationId=5, graphNodeId=3 << 32 | 1, **shape, **resources
            )
        ],
        "CUPTI_ACTIVITY_KIND_MEMCPY": [
            {
                "start": 3000,
                "end": 3500,
                **process,
                "bytes": 1 << 33,
                "copyKind": 1,
                "srcKind": 1,
                "dstKind": 2,
            }
        ],
        "CUPTI_ACTIVITY_KIND_MEMSET": [
            {"start": 4000, "end": 4100, **process, "bytes": 4, "memKind": 2, "value": 0}
        ],
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": [
            {"start": 1900, "end": 4200, **process, "streamId": 7, "correlationId": 6, "syncType": 3}
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME": [
            {"start": 1200, "end": 1300, **thread, "nameId": 2, "eventClass": 0, "correlationId": 5},
            {"start": 1500, "end": 1600, **thread, "nameId": 3, "eventClass": 1, "returnValue": 2},
        ],
        "NVTX_EVENTS": [
            {"start": 900, "eventType": 75, **thread, "domainId": 1, "text": "NCCL"},
            {"start": 1000, "end": 5000, "eventType": 59, **thread, "text": "ProfilerStep#7, op_id = 1"},
            {
                "start": 1100,
                "end": 1400,
                "eventType": 59,
                **thread,
                "text": "aten::mm, op_id = 2, sizes = [[2, 3], []]",
            },
            {"start": 1410, "end": 1420, "eventType": 59, **thread, "textId": 7, "domainId": 1},
            {"start": 1450, "eventType": 34, **thread, "text": 'say "a, b"', "doubleValue": 0.1},
            {"start": 1460, "end": 6000, "eventType": 60, **thread, "text": "load", "rangeId": 9},
        ],
        "MPI_COLLECTIVES_EVENTS": [
            {"start": 4300, "end": 4400, **thread, "textId": 6, "size": 8, "rootRank": 0}
        ],
        "CUDA_GPU_MEMORY_USAGE_EVENTS": [{"start": 4500, **process, "bytes": 512, "memoryOperationType": 1}],
        "OSRT_API": [{"start": 4600, "end": 4700, **thread, "nameId": 4}],
        "MPI_RANKS": [{**thread, "rank": 3}],
        "ThreadNames": [{**thread, "nameId": 5}],
        "PROCESSES": [
            {"globalPid": global_id(pid), "name": name} for pid, name in ((10, "python"), (11, "sh"))
        ],
        "TARGET_INFO_GPU": [
            {"id": 0, "name": "other", "uuid": "a"},
            {"id": 1, "name": "H100", "uuid": "b", **card},
        ],
        "TARGET_INFO_CUDA_DEVICE": [{"gpuId": 1, "cudaId": 0, "pid": 10}],
        "TARGET_INFO_GPU_METRICS": [{"typeId": 1 << 48 | 1, "metricId": 2, "metricName": "SMs Active"}],
        "GPU_METRICS": [{"timestamp": 2500, "typeId": 1 << 48 | 1, "metricId": 2, "value": 97}],
        "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": UNIX_START_NS}],
        "TARGET_INFO_SYSTEM_ENV": [{"name": "Hostname", "value": "node1"}],
        "META_DATA_CAPTURE": [
            {"name": "PROCESS_0:COMMAND", "value": "python"},
            {"name": "PROCESS_0:ARGUMENT_0", "value": "train.py"},
        ],
    }


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


class Plane:
    """Texts of stats are stored by reference, as XLA stores most."""

    def __init__(self, name, **stats):
        self.name, self.lines, self.event_types, self.stat_types, self.type_fields = name, [], {}, {}, {}
        self.stats = self._stats(6, stats)

    def _stats(self, number, stats):
        def stat_type(name):
            return self.stat_types.setdefault(name, len(self.stat_types) + 1)

        def encode(value):
            if isinstance(value, str):
                return field(7, stat_type(value))
            return field({int: 4, float: 2, bytes: 5}[type(value)], value)

        return b"".join(
            field(number, field(1, stat_type(key)) + encode(value)) for key, value in stats.items()
        )

    def describe(self, name, display_name, **stats):
        self.type_fields[name] = field(4, display_name) + self._stats(5, stats)

    def event(self, name, offset_ps, duration_ps, /, **stats):
        event_type = self.event_types.setdefault(name, len(self.event_types) + 1)
        return field(1, event_type) + field(2, offset_ps) + field(3, duration_ps) + self._stats(4, stats)

    def line(self, number, name, *events, timestamp_ns=1000):
        head = field(1, number) + field(2, name) + field(3, timestamp_ns)
        self.lines.append(field(3, head + b"".join(field(4, event) for event in events)))
        return self

    def __bytes__(self):
        def entries(number, types, more):
            return b"".join(
                field(number, field(1, key) + field(2, field(1, key) + field(2, name) + more.get(name, b"")))
                for name, key in types.items()
            )

        tables = entries(4, self.event_types, self.type_fields) + entries(5, self.stat_types, {})
        return field(1, field(2, self.name) + b"".join(self.lines) + tables + self.stats)


def xspace():
    gpu = Plane("/device:GPU:2", gpu_device_name=b"H100", core_count=132, memory_size=80 << 30)
    details = "regs:32 static_shared:16 dynamic_shared:64 grid:4,3,2 block:128,1,1 occ_pct:50"
    gpu.line(
        7,
        "Stream #7(Kernel,MemcpyH2D,Memset)",
        gpu.event("gemm", 1_000_999, 1_000_999, correlation_id=5, kernel_details=details, hlo_op="dot.1",
                  context_id=b"$$1", cuda_graph_id=3),
        gpu.event("MemcpyH2D", 2_000_000, 500_000, memcpy_details="kind_src:pinned kind_dst:device size:64"),
        gpu.event("Memset", 3_000_000, 100_000, Memset_details="kind:device num_bytes:4 async:1"),
    )  # fmt: skip
    gpu.line(8, "XLA Modules", gpu.event("jit_f", 1_000_000, 2_100_000))
    gpu.line(9, "_counters_", gpu.event("power_mw", 1_500_000, 0, power_mw=0.5))
    host = Plane("/host:CPU")
    host.line(
        12,
        "python",
        host.event("train", 0, 4_000_000, step_num=7),
        host.event("$train.py:31 update", 100_000, 800_000),
        host.event("Execute", 150_000, 700_000, _pt=5, _p=23, note=b'say "a"\n', delta=-1),
        host.event("gemm", 200_000, 100_000, correlation_id=5),
        host.event("cuStreamSynchronize", 400_000, 100_000, correlation_id=6),
        host.event("MemoryAllocation", 600_000, 0, allocator_name="bfc", bytes_allocated=512, _ct=5, _c=23),
    )
    environment = Plane("Task Environment", profile_start_time=UNIX_START_NS)
    return bytes(gpu) + bytes(host) + bytes(environment) + field(4, "node1")


CPU, GPU_0, GPU_1 = ({"handle": handle} for handle in (100, 101, 102))


def roc_record(kind, operation, start, end, correlation=0, **more):
    times = {"start_timestamp": start, "end_timestamp": end}
    ids = {"thread_id": 12, "correlation_id": {"internal": correlation, "external": 0}}
    return {"size": 1, "kind": kind, "operation": operation, **ids, **times, **more}


def roc_kernel(start, end, correlation=0, kernel=1, agent=GPU_1):
    shapes = {"workgroup_size": {"x": 128, "y": 1, "z": 1}, "grid_size": {"x": 500, "y": 3, "z": 2}}
    info = {
        "agent_id": agent,
        "queue_id": {"handle": 4},
        "kernel_id": kernel,
        "group_segment_size": 80,
        **shapes,
    }
    return roc_record(0, 0, start, end, correlation, dispatch_info=info)


def roc_process(pid=10):
    operations = [
        [],
        ["hipLaunchKernel", "hipMalloc"],
        ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"],
        [
            f"MEMORY_COPY_{way}"
            for way in ("HOST_TO_HOST", "HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE")
        ],
        ["ncclAllReduce"],
        ["MEMORY_ALLOCATION_ALLOCATE"],
    ]
    card = {"type": 2, "product_name": "MI300X", "cu_count": 304, "mem_banks": [{"size_in_bytes": 192 << 30}]}
    messages = {20: "ProfilerStep#7", 21: "aten::mm, op_id = 2", 22: "here", 23: "load"}
    ways = [(CPU, CPU), (CPU, GPU_1), (GPU_1, CPU), (GPU_1, GPU_0)]
    values = [{"counter_id": {"handle": 9}, "value": value} for value in (1.5, 2)]
    size = {"type": "size_t", "name": "size", "value": "512"}
    return {
        "metadata": {"node": {"hostname": "node1"}, "pid": pid, "command": ["python", "train.py"]},
        "agents": [
            {"id": CPU, "type": 1},
            {"id": GPU_0, "gpu_index": 0, **card},
            {"id": GPU_1, "gpu_index": 1, **card},
        ],
        "counters": [{"id": {"handle": 9}, "name": "SQ_WAVES"}],
        "strings": {
            "buffer_records": [{"kind": "K", "operations": names} for names in operations],
            "marker_api": [{"key": key, "value": text} for key, text in messages.items()],
        },
        "kernel_symbols": [
            {"kernel_id": 1, "formatted_kernel_name": "gemm", "group_segment_size": 16, "arch_vgpr_count": 32}
        ],
        "callback_records": {
            "counter_collection": [{"dispatch_data": roc_kernel(2000, 3000), "records": values}]
        },
        "buffer_records": {
            "kernel_dispatch": [{**roc_kernel(2000, 3000, 5), "stream_id": {"handle": 7}}],
            "hip_api": [
                roc_record(1, 0, 1200, 1300, 5),
                roc_record(1, 1, 1500, 1600, 6, args=[size], retval={"hipError_t_retval": 2}),
            ],
            "marker_api": [
                roc_record(2, 1, 1000, 5000, 20),
                roc_record(2, 1, 1100, 1400, 21),
                roc_record(2, 0, 1450, 1451, 22),
                roc_record(2, 2, 1460, 6000, 23),
            ],
            "rccl_api": [roc_record(4, 0, 1700, 1800)],
            "memory_copy": [
                roc_record(
                    3, way, 3000 + 200 * way, 3100 + 200 * way, src_agent_id=src, dst_agent_id=dst, bytes=64
                )
                for way, (src, dst) in enumerate(ways)
            ],
            "memory_allocation": [
                roc_record(5, 0, 4500, 4600, agent_id=GPU_1, address="0x10", allocation_size=8)
            ],
        },
    }


def rocprofv3(*processes, **options):
    return json.dumps({"rocprofiler-sdk-tool": processes}, **options).encode()


def write_seeds(folder):
    for name in ("nsys", "xplane", "rocprofv3"):
        (folder / name).mkdir(parents=True)
    write_sqlite(folder / "nsys/all", nsys_tables())
    many = [nsys_kernel(10 * i + 1, 10 * i + 5) for i in range(60)]
    write_sqlite(
        folder / "nsys/pages", {"StringIds": nsys_tables()["StringIds"], "CUPTI_ACTIVITY_KIND_KERNEL": many}
    )
    (folder / "xplane/all").write_bytes(xspace())
    tpu = Plane("/device:TPU:0")
    tpu.describe("%a = add()", "a", flops=8)
    tpu.line(1, "Steps", tpu.event("0", 0, 9000)).line(2, "XLA Ops", tpu.event("%a = add()", 1000, 2000))
    (folder / "xplane/tpu").write_bytes(bytes(tpu) + field(3, "note"))
    (folder / "rocprofv3/all").write_bytes(rocprofv3(roc_process(), separators=",:"))
    (folder / "rocprofv3/sorted").write_bytes(rocprofv3(roc_process(), sort_keys=True, separators=",:"))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
