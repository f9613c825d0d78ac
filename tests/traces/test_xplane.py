"""The XSpace protobuf of JAX and TensorFlow."""

import gzip

import pytest

from support.paths import shared
from vendor_checks import Imported, assert_matches_expected, refusal, warning, without_origin
from vendor_files import UNIX_START_NS, Plane, field, xspace

SAMPLE = "tracelens_jax_conv.xplane.pb"


@pytest.fixture
def write(tmp_path):
    def write_parts(*parts):
        (tmp_path / "trace").write_bytes(b"".join(map(bytes, parts)))
        return tmp_path / "trace"

    return write_parts


def gpu_plane(device, count):
    plane = Plane(f"/device:GPU:{device}")
    return plane.line(1, "Stream #1", *(plane.event("gemm", 10_000 * i, 3000) for i in range(count)))


def fields(data, wanted):
    """The values of one field of a message that has only varints and bytes."""
    stream = iter(data)

    def number(byte):
        return byte if byte < 128 else byte - 128 + (number(next(stream)) << 7)

    for tag in map(number, stream):
        value = number(next(stream))
        value = bytes(next(stream) for _ in range(value)) if tag & 7 else value
        if tag >> 3 == wanted:
            yield value


def test_the_sample_matches_and_keeps_every_event(gputap):
    path = shared(f"traces/files/{SAMPLE}")
    imported = Imported(gputap, path)
    assert_matches_expected(imported.report, SAMPLE)
    assert imported.report["warnings"] == []
    assert (imported.report.only["host"], imported.report.only["gpu_events_linked"]) == ("tw003", 235)
    times = []
    for line in (line for plane in fields(path.read_bytes(), 1) for line in fields(plane, 3)):
        base_ns = sum(fields(line, 3))
        times += [(base_ns + sum(fields(e, 2)) // 1000, sum(fields(e, 3)) // 1000) for e in fields(line, 4)]
    select = "SELECT start_ns, end_ns - start_ns AS ns FROM"
    rows = imported.query(f"{select} spans UNION ALL {select} api_calls UNION ALL {select} gpu_events")
    assert sorted((row["start_ns"], row["ns"]) for row in rows) == sorted(times)


def test_every_layer_is_kept(gputap, write):
    imported = Imported(gputap, write(xspace()))
    assert imported.report["warnings"] == []
    process = imported.report.only
    assert (process["host"], process["origin"]["clock_offset_ns"]) == ("node1", UNIX_START_NS)
    assert [(card["name"], card["memory_total_bytes"]) for card in process["cards"]] == [("H100", 80 << 30)]
    assert imported.rows("gpu_events", "start_ns end_ns kind name device stream bytes operator_name") == [
        (2000, 3000, "kernel", "gemm", 2, 7, 0, "dot.1"),
        (3000, 3500, "memcpy", "Memcpy HtoD (Pinned -> Device)", 2, 7, 64, None),
        (4000, 4100, "memset", "Memset (Device)", 2, 7, 4, None),
    ]
    shape = "grid_x grid_y grid_z block_x registers static_shared_bytes dynamic_shared_bytes context graph_id"
    assert imported.rows("gpu_events", shape)[0] == (4, 3, 2, 128, 32, 16, 64, 1, 3)
    assert imported.rows("api_calls", "name kind tid correlation_id") == [
        ("gemm", "launch", 12, 5),
        ("cuStreamSynchronize", "sync", 12, 6),
    ]
    assert imported.rows("spans", "end_ns kind name args") == [
        (5000, "step", "train#7", {"step_num": 7}),
        (1900, "python", "train.py:31 update", {}),
        (1850, "annotation", "Execute", {"note": 'say "a"\n', "delta": -1}),
        (1600, "instant", "MemoryAllocation", {"allocator_name": "bfc", "bytes_allocated": 512}),
        (4100, "gpu_annotation", "jit_f", {}),
    ]
    assert [(f["function"], f["file"], f["line"]) for f in process["top_python"]] == [
        ("update", "train.py", 31)
    ]
    assert imported.rows("flows", "time_ns id phase") == [(1150, 23, "start"), (1600, 23, "end")]
    assert imported.rows("counters", "name series value") == [
        ("bfc", "bytes_allocated", 512),
        ("power_mw", "GPU 2", 0.5),
    ]
    assert imported.rows("threads", "tid name") == [(12, "python")]


def test_a_host_and_a_card_may_have_any_bytes(gputap, write):
    plane = Plane("/device:GPU:0", gpu_device_name=b"c\xfe")
    process = gputap.report(
        write(plane.line(1, "Stream #1", plane.event("a", 0, 1)), field(4, b"h\xff"))
    ).only
    assert (process["host"], process["cards"][0]["name"]) == ("h\ufffd", "c\ufffd")


def test_gzip_changes_nothing(gputap, write):
    plain = gputap.report(write(xspace()))
    assert without_origin(gputap.report(write(gzip.compress(xspace())))) == without_origin(plain)


def tpu_plane(number):
    plane = Plane(f"/device:TPU:{number}")
    plane.describe("%a = add()", "a", flops=8)
    plane.line(1, "Steps", plane.event("0", 0, 9000), plane.event("1", 9000, 9000))
    return plane.line(2, "XLA Ops", plane.event("%a = add()", 1000, 2000, device_offset_ps=77))


def test_tpu_planes_are_spans_and_the_first_gives_the_steps(gputap, write):
    imported = Imported(gputap, write(tpu_plane(0), tpu_plane(1)))
    assert [step["name"] for step in imported.report.only["steps"]] == ["0", "1"]
    operation = ("other", "a", "XLA Ops", {"flops": 8, "long_name": "%a = add()"})
    assert imported.rows("spans WHERE start_ns = 1001", "kind name category args") == [operation] * 2


def test_the_hosts_steps_come_before_a_devices(gputap, write):
    assert [step["name"] for step in gputap.report(write(tpu_plane(0), xspace())).only["steps"]] == [
        "train#7"
    ]


def test_lines_in_unix_time_need_no_offset(gputap, write):
    plane = Plane("/host:CPU", profile_start_time=UNIX_START_NS)
    process = gputap.report(
        write(plane.line(1, "a", plane.event("b", 0, 5000), timestamp_ns=UNIX_START_NS))
    ).only
    assert process["start_ns"] == UNIX_START_NS
    assert not process["origin"]["clock_offset_ns"]


def test_a_plane_larger_than_the_window_is_read_whole(gputap, write):
    program = Plane("/host:metadata")
    program.event("module", 0, 0)
    program.describe("module", "m", proto=bytes(3 << 20))
    report = gputap.report(write(program, gpu_plane(0, 40_000)))
    assert report.only["gpu_time"]["busy_ns"] == 3 * 40_000
    assert [text for text in report["warnings"] if "no launch" not in text] == []


def test_a_truncated_plane_keeps_its_events_without_names(gputap, write):
    second = gpu_plane(1, 10)
    data = bytes(second)
    report = gputap.report(write(gpu_plane(0, 5), data[: data.index(second.event("gemm", 70_000, 3000)) + 3]))
    assert {kernel["name"]: kernel["count"] for kernel in report.only["top_kernels"]} == {
        "gemm": 5,
        "(unknown)": 7,
    }
    warning(report, "truncated at byte")
    warning(report, "names of 7 events")


def test_bad_events_cost_only_themselves(gputap, write):
    plane = Plane("/device:GPU:0")
    good = plane.event("gemm", 0, 3000)
    bad = [b"\x0f\x0f", plane.event("gemm", 0, 3000, note=bytes(2 << 20)), field(1, 1) + field(5, 9)]
    plane.line(1, "Stream #1", good, *bad, plane.event("gemm", 9000, -3000), good)
    plane.line(2, "Stream #2", plane.event("gemm", 2**62, 3000), timestamp_ns=2**63 - 1)
    path = write(plane, field(3, "buffer full"))
    report = gputap.report(path)
    assert (report.only["gpu_events"]["all"], report.only["gpu_events_dropped"]) == (2, 1)
    warning(report, "damaged in 3 places", f"byte {path.read_bytes().index(bad[0])}:")
    warning(report, "1 aggregated event")
    warning(report, "buffer full")


def test_events_that_repeat_too_much_text_are_refused(gputap, write):
    plane = Plane("/host:CPU")
    plane.describe("a", "a", note=b"n" * 60_000)
    assert "limit" in refusal(gputap, write(plane.line(1, "t", *[plane.event("a", 0, 1)] * 5000)))


def test_a_plane_of_any_name_is_recognised_by_its_structure(gputap, write):
    plane = Plane("Accelerator 0")
    assert (
        gputap.report(write(plane.line(1, "a", plane.event("b", 0, 5000)))).only["origin"]["format"]
        == "xplane"
    )


@pytest.mark.parametrize("data", [b"\n/host:CPU\n", field(1, field(2, "name") + field(8, 5))])
def test_other_files_are_not_taken_for_one(gputap, write, data):
    assert "not a trace" in refusal(gputap, write(data))
