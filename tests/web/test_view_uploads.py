"""Traces that the page sends."""

import gzip

import pytest

from serving import TRAINING, serving
from support.traces import US, Trace


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def server(tmp_path_factory, scratch):
    with serving(tmp_path_factory.mktemp("view"), TRAINING, env={"TMPDIR": scratch}) as server:
        yield server


def trace_bytes(folder, rank):
    trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
    trace.kernel("first", 10, 20 + rank)
    trace.kernel("second", 50, 5)
    return trace.save(folder / "trace.json").read_bytes()


def begin(server, size):
    return f"/uploads/{server.get('/uploads', method='POST', bytes=size)['id']}"


def test_several_files_become_one_profile_that_goes_by_their_names(server, scratch, tmp_path):
    escaping = f"../../../../../..{tmp_path}/escaped"
    files = {
        escaping: gzip.compress(trace_bytes(tmp_path, 1)),
        "./files/0 é.json": trace_bytes(tmp_path, 0)[:-30],
        "notes.txt": b"not a trace",
    }
    profile = server.upload(files)["profile"]
    info = server.get(f"/profiles/{profile}/info")
    assert [process["file"] for process in info["processes"]] == ["./files/0 é.json", escaping]
    assert any(warning.startswith("./files/0 é.json: ") for warning in info["warnings"])
    assert any("skipped a file: cannot read notes.txt" in warning for warning in info["warnings"])
    assert server.get(f"/profiles/{profile}/processes/1/report")["gpu_time"]["busy_ns"] == 26 * US
    assert server.get("/profiles")["profiles"][-1]["id"] == profile
    assert not (tmp_path / "escaped").exists()
    assert not list(scratch.glob("*/upload-*/files"))


def test_more_profiles_than_a_thread_keeps_stay_apart(server, tmp_path):
    ids = [server.upload({"one.json": trace_bytes(tmp_path, rank)})["profile"] for rank in (0, 1)]
    for profile, rank in [*zip([*ids, "0"], [0, 1, None])] * 2:
        assert server.get(f"/profiles/{profile}/processes/0/report")["rank"] == rank


@pytest.mark.parametrize("content", [b"", b"not a trace"])
def test_a_file_that_is_no_trace_fails_by_name_and_leaves_nothing(server, scratch, content):
    state = server.upload({"notes.txt": content})
    assert (state["state"], state["profile"]) == ("failed", None)
    assert state["error"].startswith("cannot read notes.txt: ")
    assert not list(scratch.glob(f"*/upload-{state['id']}"))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("limit_ms", "ran for longer than 1.00 ms"), ("limit_memory_bytes", "more than 1 B of")],
)
def test_an_import_past_a_limit_is_ended_and_leaves_nothing(server, scratch, tmp_path, limit, cause):
    state = server.upload({"one.json": trace_bytes(tmp_path, 0)}, **{limit: 1})
    assert state["state"] == "failed" and cause in state["error"]
    assert not list(scratch.glob(f"*/upload-{state['id']}"))


def test_pieces_must_keep_to_their_order_and_size(server):
    assert "the page takes 64.0 GiB" in server.refusal("/uploads", 413, method="POST", bytes=(64 << 30) + 1)
    path = begin(server, 4)
    server.get(f"{path}/files/0", method="PUT", body=b"ab")
    for file, offset in (0, 0), (0, 3), (1, 2), (2, 0):
        assert "out of order" in server.refusal(
            f"{path}/files/{file}", 409, method="PUT", body=b"c", offset=offset
        )
    assert "longer than" in server.refusal(f"{path}/files/0", 413, method="PUT", body=b"cde", offset=2)
    assert "from 0 to 4095" in server.refusal(f"{path}/files/..", method="PUT", body=b"c")
    assert "not all" in server.refusal(f"{path}/import", 409, method="POST")


def test_cancelling_or_beginning_anew_removes_the_files(server, scratch):
    for end in (lambda path: server.get(path, method="DELETE"), lambda path: begin(server, 1)):
        path = begin(server, 4)
        server.get(f"{path}/files/0", method="PUT", body=b"ab")
        assert [file.read_bytes() for file in scratch.glob("*/upload-*/files/*")] == [b"ab"]
        end(path)
        assert not list(scratch.glob("*/upload-*/files"))
        assert "send the files again" in server.refusal(path, 404)
