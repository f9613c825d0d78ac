"""The source `metrics`: the process, its cgroup, its network namespace and the node's RDMA ports."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from metering import JOB, await_rows, begin, figures, lacks, mounted, text_of, write

from support import proc
from support.paths import needs_root, tool

MIB = 1 << 20


def area(gputap, report, name, series="%"):
    """A rate's values, each times the seconds until the next."""
    sql = f"""SELECT sum(value * hold_ns) / 1e9 AS area
              FROM (SELECT value, lead(time_ns) OVER (ORDER BY time_ns) - time_ns AS hold_ns
                    FROM counter_values WHERE name = '{name}' AND coalesce(series, '') LIKE '{series}')"""
    return gputap.query(report.folder, sql)[0]["area"]


def test_a_process_s_cpu_memory_faults_and_writes_are_what_it_used(gputap, start_job):
    job = start_job(*JOB)
    job.ask("import mmap; sink = open('/dev/null', 'wb', 0)", "done")
    recording = begin(gputap, job.pid)
    await_rows(gputap, recording, "process.cpu_percent")
    job.ask(
        "began = time.process_time(); held = mmap.mmap(-1, 64 << 20); held[::4096] = bytes(16384)", "done"
    )
    job.ask(
        "sink.write(held); burn(0.2); print('used', time.process_time() - began, time.monotonic_ns())", "done"
    )
    used_s, done_ns = job.lines("used")[0].split()
    await_rows(gputap, recording, "process.cpu_percent", f"max(time_ns) > {done_ns}")
    report = recording.stop()
    seen = figures(report.only)
    assert area(gputap, report, "process.cpu_percent") / 100 == pytest.approx(float(used_s), rel=0.05)
    assert area(gputap, report, "process.written_bytes_per_s") == pytest.approx(64 * MIB, rel=0.01)
    rss = seen["process.rss_bytes"]
    assert rss["max"] == pytest.approx(int(proc.status(job.pid)["VmRSS"].split()[0]) * 1024, abs=2 * MIB)
    assert (
        rss["max"] - rss["min"] == pytest.approx(64 * MIB, abs=2 * MIB)
        and rss["min"] < rss["mean"] < rss["max"]
    )
    assert 16384 <= seen["process.minor_fault_count"]["total"] < 17000
    assert seen["process.threads"]["max"] == 1 and report.only["detach"]["state"] == "not_needed"
    assert "process resident memory" in text_of(gputap, report)
    in_sql = gputap.query(report.folder, "SELECT * EXCLUDE (process) FROM metrics ORDER BY name, series")
    assert in_sql == [pytest.approx(row, rel=1e-5) for row in report.only["metrics"]]
    assert report.only["sources"]["metrics"]["events"] == sum(row["samples"] for row in in_sql)


def test_throttling_by_a_limit_further_up_is_counted_and_told_first(limited_cgroup, gputap, start_job):
    job = start_job(*JOB)
    (limited_cgroup / "inner/cgroup.procs").write_text(str(job.pid))
    recording = begin(gputap, job.pid)
    await_rows(gputap, recording, "cgroup.period_count")
    job.send("burn(600)")
    await_rows(gputap, recording, "cgroup.throttled_period_count", "sum(value) >= 3")
    report = recording.stop()
    seen = figures(report.only, f"/{limited_cgroup.name}")
    kernel_s = int(re.search(r"nr_throttled (\d+)", (limited_cgroup / "cpu.stat").read_text())[1])
    assert 3 <= seen["cgroup.throttled_period_count"]["total"] <= kernel_s
    assert seen["cgroup.cpu_limit_cores"]["mean"] == 0.2 and seen["cgroup.throttled_percent"]["max"] > 0
    assert "The CPU limit of 0.2 cores throttled the job in" in text_of(gputap, report)


@needs_root
def test_the_files_of_cgroup_v2_are_read_in_their_units(gputap, start_job, tmp_path):
    mounts = re.findall(
        r"^(?:\S+ ){4}(\S+).* - cgroup2 ", Path("/proc/self/mountinfo").read_text(), re.MULTILINE
    )
    job = start_job(*JOB)
    folder = tmp_path / "cgroup"

    def count(n):
        write(
            folder / "cpu.stat",
            f"usage_usec 9\nnr_periods {10 * n}\nnr_throttled {n}\nthrottled_usec {5000 * n}",
        )
        line = "avg10=1.00 avg60=2.00 avg300=3.00 total="
        write(own / "memory.pressure", f"some {line}{7000 * n}\nfull {line}0")

    own = folder / Path(f"/proc/{job.pid}/cgroup").read_text().rpartition("0::/")[2].strip()
    write(folder / "cpu.max", "250000 100000")
    write(own / "cgroup.type", "domain")
    count(1)
    recording = begin(
        gputap, job.pid, wrapper=mounted(folder, mounts[0] if mounts else pytest.skip("no cgroup v2"))
    )
    await_rows(gputap, recording, "cgroup.period_count")
    count(3)
    await_rows(
        gputap,
        recording,
        "cgroup.memory_pressure_percent",
        "arg_max(time_ns, value) < max(time_ns) AND max(value) > 0",
    )
    report = recording.stop()
    seen = figures(report.only, "/")
    assert (seen["cgroup.period_count"]["total"], seen["cgroup.throttled_period_count"]["total"]) == (20, 2)
    assert seen["cgroup.cpu_limit_cores"]["mean"] == 2.5
    assert area(gputap, report, "cgroup.throttled_percent") / 100 == pytest.approx(0.010)
    assert area(gputap, report, "cgroup.memory_pressure_percent", "some") / 100 == pytest.approx(0.014)
    assert figures(report.only, "full")["cgroup.memory_pressure_percent"]["max"] == 0


@needs_root
def test_tcp_counters_are_those_of_each_process_s_network_namespace(gputap, start_job):
    lossy, quiet = (start_job("unshare", "--net", *JOB) for _ in range(2))

    def inside(*command):
        return subprocess.check_output(["nsenter", "--target", str(lossy.pid), "--net", *command], text=True)

    inside(tool("ip"), "link", "set", "lo", "up")
    lossy.ask("near, far = connect()", "done")
    inside(tool("nft"), "add table t; add chain t c { type filter hook input priority 0; policy drop; }")
    recording = begin(gputap, f"{lossy.pid},{quiet.pid}")
    await_rows(gputap, recording, "tcp.retransmit_count", processes=2)
    lossy.ask("near.send(b'x')", "done")
    await_rows(gputap, recording, "tcp.retransmit_count", "sum(value) > 0")
    inside("nft", "flush ruleset")
    lossy.ask("far.recv(1)", "done")
    names, numbers = (line.split() for line in inside("grep", "Tcp:", "/proc/net/snmp").splitlines())
    retransmits = int(numbers[names.index("RetransSegs")])
    await_rows(gputap, recording, "tcp.retransmit_count", f"sum(value) >= {retransmits}")
    seen = {pid: figures(process) for pid, process in recording.stop().by_pid.items()}
    assert seen[lossy.pid]["tcp.retransmit_count"]["total"] == retransmits
    assert [seen[job.pid]["tcp.connections"]["mean"] for job in (lossy, quiet)] == [2, 0]
    assert (
        seen[quiet.pid]["tcp.retransmit_count"]["total"] == seen[quiet.pid]["ip.sent_bytes_per_s"]["max"] == 0
    )
    assert seen[lossy.pid]["ip.sent_bytes_per_s"]["max"] > 0


@needs_root
def test_rdma_ports_give_bytes_errors_and_congestion_but_nothing_false(gputap, start_job, tmp_path):
    job = start_job(*JOB)
    port, dead_port = (tmp_path / f"class/infiniband/mlx5_{n}/ports/1" for n in (0, 1))
    before = {
        "state": "4: ACTIVE",
        "counters/port_xmit_data": 2**40,
        "counters/port_rcv_data": 5000,
        "counters/symbol_error": 65535,
        "counters/link_downed": "N/A (no PMA)",
        "hw_counters/local_ack_timeout_err": 7,
        "hw_counters/np_cnp_sent": 1,
    }
    after = {
        "counters/port_xmit_data": 2**40 + 1000,
        "counters/port_rcv_data": 0,
        "hw_counters/local_ack_timeout_err": 19,
        "hw_counters/np_cnp_sent": 4,
    }
    for name, value in before.items():
        write(port / name, value)
        write(dead_port / name, "1: DOWN" if name == "state" else value)
    wrapper = mounted(tmp_path / "class", "/sys/class")
    recording = begin(gputap, job.pid, wrapper=wrapper)
    await_rows(gputap, recording, "rdma.sent_bytes_per_s")
    for name, value in after.items():
        write(port / name, value)
    await_rows(gputap, recording, "rdma.congestion.sent_notice_count", "sum(value) > 0")
    await_rows(gputap, recording, "rdma.sent_bytes_per_s", "arg_max(time_ns, value) < max(time_ns)")
    report = recording.stop()
    seen = figures(report.only, "mlx5_0:1")
    assert {name: row["total"] for name, row in seen.items() if row["total"] is not None} == {
        "rdma.error.ack_timeout_count": 12,
        "rdma.congestion.sent_notice_count": 3,
    }
    assert area(gputap, report, "rdma.sent_bytes_per_s") == pytest.approx(4000)
    assert seen["rdma.received_bytes_per_s"]["max"] == 0 and report.only["sources"]["metrics"]["dropped"] == 1
    assert not figures(report.only, "mlx5_1:1") and "symbol_error of mlx5_0:1 is stuck" in lacks(report.only)
    assert "RDMA port mlx5_0:1 had errors: rdma.error.ack_timeout_count rose by 12" in text_of(gputap, report)
    assert "RDMA ports" in gputap.run("doctor", wrapper=wrapper, status=None).stdout


def test_a_mean_weighs_each_value_by_the_time_for_which_it_holds(gputap, tmp_path):
    values = {1000: 10, 1010: 70, 1040: 0}
    events = [{"ph": "C", "name": "queue", "pid": 1, "ts": at, "args": {"n": n}} for at, n in values.items()]
    events.append({"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 1000, "dur": 50})
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    rows = gputap.query(
        tmp_path / "trace.json", "SELECT samples, mean, min, max, last, sum FROM counter_summary"
    )
    assert rows == [{"samples": 3, "mean": (100 + 2100) / 50, "min": 0, "max": 70, "last": 0, "sum": 80}]
