"""The tools, beside the commands that say the same."""

import json
import os
import re
import shutil
import sys

from assisting import FULL
from support import proc
from support.paths import needs_root
from support.traces import Trace

CUT = re.compile(r'\n\[Cut at byte (\d+) of \d+\. For the rest, repeat the call with "offset": \1\.\]$')
SLEEPER = "import time\nprint('ready', flush=True)\nwhile True: time.sleep(0.05)"


def read_pages(server, name, **arguments):
    pages, offset = [], 0
    while offset is not None:
        page = server.call(name, **arguments, offset=offset)
        assert len(page.encode()) <= 1024
        pages.append(CUT.sub("", page))
        offset = int(cut[1]) if (cut := CUT.search(page)) else None
    return pages


def test_findings_and_details_are_the_reports(mcp, gputap, leak):
    server = mcp(leak, FULL)
    assert [row["name"] for row in server.rows("profiles") if "profile" in row] == ["leak", FULL.name]
    assert server.rows("findings") == [{"id": "F1", **gputap.report(leak)["findings"][0]}]
    assert server.call("summary").startswith("GPU memory leaks")
    process = gputap.report(FULL).only
    assert server.rows("details", profile=1, key="gpu_time") == [process["gpu_time"]]
    assert f"top_kernels: {len(process['top_kernels'])} rows" in server.call("details", profile=1)
    assert "there is no profile 2" in server.failure("findings", profile=2)
    assert "there is no process 1" in server.failure("details", process=1)
    assert "did you mean profile?" in server.failure("findings", profle=1)
    assert '"maximum":1000' in server.failure("stacks", limit=1001)
    assert "main (/job/train.py:48)" in server.call("stacks", kind="memory", containing="SOFTMAX")


def test_pages_are_bounded_and_lose_nothing(mcp):
    server = mcp(FULL, "--reply-bytes", "1K")
    # The order is new at each run, so the pages must be of one.
    sql = "SELECT range, repeat('é€', 1 + 500 * (range = 7)::INT) FROM range(200) ORDER BY random()"
    pages = read_pages(server, "sql", sql=sql)
    rows = sorted(json.loads(line) for line in "".join(pages).splitlines()[1:])
    assert len(pages) > 4
    assert rows == [[number, "é€" * (501 if number == 7 else 1)] for number in range(200)]
    assert "leave `offset` out" in server.failure("sql", sql=sql, offset=10**6)
    assert server.call("sql", sql="FROM range(10001)").startswith("[Only the first 10000 rows.")


def test_sql_reads_only_the_profile(mcp, tmp_path):
    server = mcp(FULL)
    assert "kernels" in [row[0] for row in server.rows("schema")]
    assert ["duration_ns", "BIGINT"] in server.rows("schema", table="gaps")
    assert "no table's name" in server.failure("schema", table='a") --')
    (tmp_path / "secret").write_text("hidden")
    assert "Permission Error" in server.failure("sql", sql=f"FROM read_text('{tmp_path}/secret')")


def test_stacks_are_merged_and_say_what_is_left_out(mcp, tmp_path):
    trace = Trace()
    trace.python("/job/train.py(7): step", 0, 900)
    for start, library in [(10, "a"), (210, "b")]:
        trace.python(f"torch/{library}.py(1): call", start, 100)
        trace.operator("aten::mm", start + 10, 50)
        trace.kernel("gemm\x1b[2J", start + 20, 30)
    trace.kernel("copy", 500, 20)
    server = mcp(trace.save(tmp_path / "trace.json"))
    assert server.call("stacks", limit=1).splitlines() == [
        "2 stacks of kind gpu, innermost frame first. Shares are of all 80.0 µs.",
        "60.0 µs, 75.0%",
        "  gemm\\x1b[2J",
        "  cudaLaunchKernel",
        "  aten::mm",
        "  [library frames]",
        "  step (/job/train.py:7)",
        "[1 lighter stacks have 20.0 µs. Raise `limit`, or choose by `containing`.]",
    ]
    assert server.call("stacks", frames="all", containing="b.py").splitlines()[1] == "30.0 µs, 37.5%"
    assert "no stacks of kind cpu; try gpu" in server.failure("stacks", kind="cpu")


def test_compare_takes_two_profiles_ranks_or_steps(mcp, tmp_path):
    for rank, kernel_us in enumerate([300, 700]):
        trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
        for step in range(8):
            start = step * (kernel_us + 200)
            trace.annotation(f"ProfilerStep#{step}", start, kernel_us + 200)
            trace.kernel("gemm", start + 10, kernel_us)
        trace.save(tmp_path / f"rank{rank}.json")
    server = mcp(tmp_path, tmp_path / "rank0.json", tmp_path / "rank1.json")
    for sides in [{"ranks": [0, 1]}, {"profile": 1, "other": 2}, {"ranks": [0, 1], "steps": [2, 3]}]:
        opening = server.call("compare", **sides).splitlines()[0]
        assert "than A: 900 µs per step against 500 µs" in opening
    assert "two sides" in server.failure("compare")
    assert "no rank 5" in server.failure("compare", ranks=[0, 5])
    assert "decode" in server.failure("compare", other=1, kind="decode")


def test_source_shows_only_named_places_in_python_files_below_a_root(mcp, leak, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    for path in ["outside/secret.py", "root/.hidden/a.py", "root/id_rsa", "root/adam.py", "root/unnamed.py"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("private\n" * 3)
    (root / "train.py").write_text("".join(f"line_{number}\n" for number in range(1, 61)))
    (root / "odd.py").write_text("x = 1\r\n\turl = 'https://me:hunter2hunter2@host/'\x1b\n")
    (root / "short.py").write_text("x = 1\n")
    (root / "link.py").symlink_to(outside / "secret.py")
    (root / "linked").symlink_to(outside)
    os.mkfifo(root / "pipe.py")
    barred = [
        *(f"{outside}/secret.py", "../outside/secret.py", f"{root}/../outside/secret.py"),
        *("link.py", "linked/secret.py", "pipe.py", ".hidden/a.py", f"{root}/id_rsa"),
        "/env/site-packages/torch/optim/adam.py",
    ]
    trace = Trace()
    for number, file in enumerate([*barred, "./odd.py", "short.py"]):
        trace.python(f"{file}(2): f", 10 * number, 5)
    server = mcp(trace.save(tmp_path / "trace.json"), leak, "--source-root", root)
    for file in barred:
        assert "is no Python file below" in server.failure("source", file=file, line=2)
    assert "no stack of the profile names" in server.failure("source", file="unnamed.py", line=2)
    assert "no stack of the profile names" in server.failure(
        "source", profile=1, file="/job/train.py", line=5
    )
    assert "has no line 2" in server.failure("source", file="short.py", line=2)
    assert server.call("source", file="./odd.py", line=2).splitlines()[1:] == [
        "     1  x = 1",
        ">    2  \turl = 'https://***@host/'\\x1b",
    ]
    lines = server.call("source", profile=1, file="/job/train.py", line=48, context=1).splitlines()
    assert lines[1:] == ["    47  line_47", ">   48  line_48", "    49  line_49"]


def test_open_stays_below_its_folder(mcp, snapshot, tmp_path):
    folder = tmp_path / "runs"
    (folder / "night").mkdir(parents=True)
    (tmp_path / "runs2").mkdir()
    shutil.copy(snapshot, folder / "night")
    shutil.copy(snapshot, tmp_path / "runs2")
    (folder / "link").symlink_to(snapshot)
    (folder / "notes").write_text("no trace")
    server = mcp(cwd=folder)
    assert "`open` adds one" in server.failure("findings")
    for path in [str(snapshot), "../runs2/leak.pickle", "link", "absent"]:
        assert "below" in server.failure("open", path=path)
    assert "not a trace" in server.failure("open", path="notes")
    assert server.rows("open", path="night/leak.pickle")[0]["profile"] == 0
    assert server.rows("findings")[0]["rule"] == "memory_leak"


def test_stacks_and_details_pass_over_a_launcher_and_source_awaits_later_profiles(
    mcp, gputap, start, tmp_path
):
    script = "import os, subprocess, sys; subprocess.run(sys.argv[1:], env={**os.environ, 'RANK': '0'})"
    launcher = start(sys.executable, "-c", script, sys.executable, "-uc", "print('ready'); input()")
    launcher.wait_for_line("ready")
    folder = gputap.record("-p", launcher.pid, "--only", "python").folder
    server = mcp("--folder", tmp_path)
    assert "source" in server.tools()
    server.call("open", path=str(folder))
    assert server.call("details", key="rank") == "0\n"
    assert server.call("stacks").startswith("Process 1 of the 2 ")
    assert server.call("stacks", process=0).startswith("Process 0 of the 2 ")
    assert server.failure("sql", query="SELECT 1").endswith("the tool takes profile, sql, offset")


def test_tools_that_reach_further_need_their_flags(mcp):
    server = mcp(FULL)
    assert not server.tools() & {"ps", "record", "open", "source"}
    assert server.answer_to(server.begin("ps"))["error"]["code"] == -32602


@needs_root
def test_it_finds_and_records_a_job_and_lets_go_when_cancelled(mcp, start_job, inside, tmp_path):
    job = start_job(*inside, sys.executable, "-c", SLEEPER)
    (host_pid,) = proc.children(job.pid)
    server = mcp("--allow-record", "--folder", tmp_path, wrapper=inside)
    (pid,) = [int(line.split()[0]) for line in server.call("ps").splitlines() if "time.sleep" in line]
    for bad in [{"pids": ["1; true"]}, {"pids": [-1]}, {"duration_ms": 60_001}, {"preset": "--all-gpu"}]:
        assert "give `" in server.failure("record", **{"pids": [pid], **bad})
    assert "is kept in" in server.call("record", pids=[pid], duration_ms=100, preset="light")
    assert "<module> (<string>:3)" in server.call("stacks")
    number = server.begin("record", pids=[pid], duration_ms=60_000, preset="light")
    job.wait_until(lambda: proc.has_probe_thread(host_pid), "the capture had begun")
    server.cancel(number)
    assert server.rows("profiles")[1]["pid"] == pid
    proc.assert_let_go(host_pid)
