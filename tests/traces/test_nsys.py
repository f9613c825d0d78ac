"""Nsight Systems' SQLite export."""

import contextlib
import gzip
import re
import sqlite3
import struct

import pytest

from support.paths import shared
from vendor_checks import Imported, assert_matches_expected, refusal, same_rows, warning, without_origin
from vendor_files import UNIX_START_NS, global_id, nsys_kernel, nsys_tables, write_sqlite

SAMPLE = "nsys_2gpu_nccl.sqlite"
KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
PAGE_BYTES = 512


@pytest.fixture
def write(tmp_path):
    """An export with the usual strings and these tables."""
    usual = {"StringIds": nsys_tables()["StringIds"]}
    return lambda script="", **tables: write_sqlite(tmp_path / "a.sqlite", usual | tables, script)


def many_kernels(count):
    return [nsys_kernel(1000 + 10 * i, 1003 + 10 * i) for i in range(count)]


def test_the_sample_matches_and_keeps_every_row(gputap):
    path = shared(f"traces/files/{SAMPLE}")
    imported = Imported(gputap, path)
    assert_matches_expected(imported.report, SAMPLE)
    pids = [process["pid"] for process in imported.report["processes"]]
    assert sorted(pids) == [148, 149]
    assert [text for text in imported.report["warnings"] if "no launch call" not in text] == []

    def found(table, columns):
        return [(pids[process], *rest) for process, *rest in imported.rows(table, f"process {columns}")]

    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
        thread = "globalTid >> 24 & 0xffffff, globalTid & 0xffffff, start, end"
        calls = db.execute(
            f"SELECT {thread}, correlationId, value "
            "FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId"
        )
        calls = [(*row, re.sub(r"_v\d{4,}$", "", name)) for *row, name in calls]
        ranges = db.execute(
            f"SELECT {thread}, ifnull(text, value) FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId"
        )
        ranges = [
            (*row, text.split(", ")[0], "operator" if "op_id" in text else "annotation")
            for *row, text in ranges
        ]
        kernels = db.execute(
            "SELECT globalPid >> 24 & 0xffffff, start, streamId, correlationId, gridX, gridY, blockX, "
            f"registersPerThread, staticSharedMemory, dynamicSharedMemory FROM {KERNELS}"
        ).fetchall()
    same_rows(found("api_calls", "tid start_ns end_ns correlation_id name"), calls)
    same_rows(
        found("spans WHERE kind IN ('operator', 'annotation')", "tid start_ns end_ns name kind"), ranges
    )
    shape = "grid_x grid_y block_x registers static_shared_bytes dynamic_shared_bytes"
    same_rows(found("gpu_events WHERE kind = 'kernel'", f"start_ns stream correlation_id {shape}"), kernels)


def test_every_layer_is_kept(gputap, write):
    imported = Imported(gputap, write(**nsys_tables()))
    assert imported.report["warnings"] == []
    process = imported.report.only
    assert [process[key] for key in ("pid", "rank", "host", "command")] == [10, 3, "node1", "python train.py"]
    assert process["origin"]["clock_offset_ns"] == UNIX_START_NS
    assert [(card["name"], card["uuid"]) for card in process["cards"]] == [("H100", "b")]
    assert imported.rows("gpu_events", "start_ns end_ns kind name bytes graph_id grid_z block_x args") == [
        (2000, 3000, "kernel", "gemm", 0, 3, 2, 128, {}),
        (3000, 3500, "memcpy", "Memcpy HtoD (Pinned -> Device)", 1 << 33, 0, 0, 0, {}),
        (4000, 4100, "memset", "Memset (Device)", 4, 0, 0, 0, {"value": 0}),
    ]
    assert imported.rows("api_calls", "name kind category tid correlation_id result") == [
        ("cudaLaunchKernel", "launch", "cuda_runtime", 12, 5, 0),
        ("cuMemAlloc_v2", "malloc", "cuda_driver", 12, 0, 2),
    ]
    assert imported.rows("spans", "end_ns kind name category correlation_id args") == [
        (5000, "step", "ProfilerStep#7", "nvtx", 0, {"op_id": 1}),
        (1400, "operator", "aten::mm", "nvtx", 0, {"op_id": 2, "sizes": "[[2, 3], []]"}),
        (1420, "annotation", "ncclAllReduce", "nvtx:NCCL", 0, {}),
        (1450, "instant", 'say "a, b"', "nvtx", 0, {"doubleValue": 0.1}),
        (6000, "async", "load", "nvtx", 9, {}),
        (4200, "gpu_sync", "Stream Sync", "cuda_sync", 6, {}),
        (4400, "other", "MPI_Allreduce", "mpi", 0, {"size": 8, "rootRank": 0}),
        (4500, "instant", "Deallocation", "cuda_memory", 0, {"deviceId": 0, "bytes": 512}),
        (4700, "other", "read", "os_runtime", 0, {}),
    ]
    assert imported.rows("counters", "time_ns name series value") == [(2500, "SMs Active", "GPU 1", 97)]
    assert imported.rows("collective_specs", "operation in_bytes") == [
        ("ncclAllReduce", 0),
        ("MPI_Allreduce", 8),
    ]
    assert imported.rows("threads WHERE tid = 12", "name process_name") == [("main", "python")]


def test_gzip_and_a_write_ahead_journal_change_nothing(gputap, write, tmp_path):
    path = write("PRAGMA journal_mode = WAL", **nsys_tables())
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    plain = gputap.report(path)
    assert plain.only["gpu_events"]["all"] == 3
    assert without_origin(gputap.report(tmp_path / "packed")) == without_origin(plain)
    assert [found.name for found in tmp_path.glob("a.sqlite*")] == ["a.sqlite"]


def test_strings_need_no_key(gputap, write):
    strings = [{"value": "wrong", "id": 2}, {"value": "right", "id": 1}]
    report = gputap.report(write(StringIds=strings, **{KERNELS: many_kernels(1)}))
    assert report.only["top_kernels"][0]["name"] == "right"


def test_whatever_is_left_out_or_assumed_is_told(gputap, write):
    thread = {"globalTid": global_id(10, 10)}
    path = write(
        **{
            KERNELS: [nsys_kernel(1000, 2000, demangledName=99), nsys_kernel(1000, None), nsys_kernel("x", 5)]
        },
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[nsys_kernel(3000, 7000, graphId=2)],
        NVTX_EVENTS=[{"start": 500, **thread, "text": "ProfilerStep#1"}],
        OSRT_API=[{"start": 1, "end": 2, "globalTid": global_id(11, 11), "nameId": 4}],
        SCHED_EVENTS=[{"start": 1}, {"start": 2}],
        DIAGNOSTIC_EVENT=[
            {
                "severity": 2,
                "text": "Not all CUDA events might have been collected.",
                "globalPid": global_id(pid),
            }
            for pid in (10, 11)
        ],
    )
    report = gputap.report(path)
    assert [(k["name"], k["total_ns"]) for k in report.only["top_kernels"]] == [
        ("CUDA graph 2", 4000),
        ("(unknown)", 1000),
    ]
    assert report.only["gpu_events_dropped"] == 2
    assert [step["duration_ns"] for step in report.only["steps"]] == [6500]
    for words in (
        "1 CUDA graph launch ",
        "1 NVTX range",
        "1 OS runtime",
        "SCHED_EVENTS (2)",
        "1 name is",
        "1 fault",
    ):
        warning(report, words)


@pytest.mark.parametrize(("pids", "ranks"), [([10], [5]), ([10, 11], [None, None])])
def test_the_environment_gives_a_rank_to_a_lone_worker(gputap, write, pids, ranks):
    settings = ('LOCAL_RANK="1"', 'RANK="5"', 'WORLD_SIZE="8"', 'SLURM_PROCID="0"', 'SLURM_NTASKS="2"')
    path = write(
        **{KERNELS: [nsys_kernel(1000, 2000, pid) for pid in pids]},
        META_DATA_CAPTURE=[{"name": "PROCESS_0:ENVIRONMENT_VARIABLE", "value": text} for text in settings],
    )
    assert [process["rank"] for process in gputap.report(path)["processes"]] == ranks


def cells_of_leaf(data, page):
    start = (page - 1) * PAGE_BYTES
    assert data[start] == 13
    return int.from_bytes(data[start + 3 : start + 5], "big")


def test_a_damaged_page_costs_only_its_rows(gputap, write):
    path = write(**{KERNELS: many_kernels(1000)})
    data = bytearray(path.read_bytes())
    lost = cells_of_leaf(data, 20) + cells_of_leaf(data, 21)
    data[19 * PAGE_BYTES : 21 * PAGE_BYTES] = bytes(2 * PAGE_BYTES)
    path.write_bytes(data)
    report = gputap.report(path)
    assert report.only["gpu_events"]["all"] == 1000 - lost
    warning(report, "damaged", f"{lost} rows", f"table {KERNELS} after row")


def test_a_truncated_file_gives_its_whole_pages(gputap, write):
    path = write(**{KERNELS: many_kernels(1000)})
    data = path.read_bytes()
    path.write_bytes(data[: 20 * PAGE_BYTES + 300])
    report = gputap.report(path)
    assert report.only["gpu_events"]["all"] == sum(cells_of_leaf(data, page) for page in range(4, 21))
    warning(report, "truncated at byte 10,540")


def test_tables_before_a_lost_part_of_the_schema_are_read(gputap, write):
    path = write(**{KERNELS: many_kernels(50)}, **{f"ENUM_{i}": [{"label": "a"}] for i in range(40)})
    path.write_bytes(path.read_bytes()[: -20 * PAGE_BYTES])
    report = gputap.report(path)
    assert report.only["gpu_events"]["all"] == 50
    warning(report, "truncated")


def test_a_tree_that_repeats_its_pages_gives_each_row_once(gputap, write):
    path = write(**{KERNELS: many_kernels(1)})
    data = bytearray(path.read_bytes())
    leaf, cells = data[2 * PAGE_BYTES :], 60
    del data[2 * PAGE_BYTES :]
    for child in range(4, 16):
        offsets = [PAGE_BYTES - 5 * (i + 1) for i in range(cells)]
        head = struct.pack(f">BHHHBI{cells}H", 5, 0, cells, offsets[-1], 0, child, *offsets)
        data += head.ljust(offsets[-1], b"\0") + struct.pack(">IB", child, 1) * cells
    data += leaf
    data[28:32] = struct.pack(">I", len(data) // PAGE_BYTES)
    path.write_bytes(data)
    report = gputap.report(path)
    assert report.only["gpu_events"]["all"] == 1
    warning(report, "damaged")


ENDLESS = "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT start FROM n"


@pytest.mark.parametrize(
    "script",
    [
        f"CREATE VIEW NVTX_EVENTS AS {ENDLESS}",
        "CREATE VIRTUAL TABLE NVTX_EVENTS USING fts4(start, text); INSERT INTO NVTX_EVENTS VALUES (1, 'a')",
        "CREATE TABLE NVTX_EVENTS (start, text AS (hex(start))); INSERT INTO NVTX_EVENTS VALUES (1)",
        "CREATE TABLE NVTX_EVENTS (start, _rowid_); INSERT INTO NVTX_EVENTS VALUES (1, 1)",
    ],
)
def test_no_sql_of_the_file_runs(gputap, write, script):
    report = gputap.report(write(script, **{KERNELS: many_kernels(1)}))
    assert "nvtx" not in report.only["sources"]
    warning(report, "NVTX_EVENTS is no plain table")


def test_a_text_past_the_limit_costs_one_row(gputap, write):
    ranges = [{"start": 1, "end": 2, "text": text} for text in ("a", "b" * (2 << 20), "c")]
    report = gputap.report(write(NVTX_EVENTS=ranges))
    assert report.only["sources"]["nvtx"]["events"] == 2
    warning(report, "longer than the limit")


@pytest.mark.parametrize(
    ("tables", "advice"),
    [
        (["rocpd_kernel_dispatch_1"], "rocprofv3 --output-format json"),
        (["StringTable", KERNELS], "nvprof"),
        (["customers"], "not a trace"),
        (["StringIds"], "--trace=cuda"),
    ],
)
def test_other_databases_get_advice(gputap, tmp_path, tables, advice):
    assert advice in refusal(gputap, write_sqlite(tmp_path / "a.db", {name: [{"id": 1}] for name in tables}))


@pytest.mark.parametrize("size", [16, 99, 300])
def test_a_mere_head_is_called_truncated(gputap, write, size):
    path = write(**nsys_tables())
    path.write_bytes(path.read_bytes()[:size])
    assert "truncated" in refusal(gputap, path)
