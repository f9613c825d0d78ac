"""The TCP connections of the source `net`."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from io_lab import JOB

from support.paths import BUILD, needs_root, tool

pytestmark = needs_root

BRIEF = 150
GOODBYE = len("goodbye")
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
LOSE_PACKETS = (
    "add table inet loss; add chain inet loss in { type filter hook input priority 0; }; "
    "add rule inet loss in meta length > 1000 numgen inc mod 25 0 drop"
)


def inside(job, *command, stdin=None):
    subprocess.run(["nsenter", "--net", f"--target={job.pid}", *command], check=True, text=True, input=stdin)


def join_by_cable(client, server):
    """Each is in a network namespace of its own."""
    inside(
        client, tool("ip"), "link", "add", "cable", "type", "veth", "peer", "cable", "netns", str(server.pid)
    )
    for job, host in ((client, 1), (server, 2)):
        commands = f"""address add 192.0.2.{host}/24 dev cable
            link set cable up gso_max_segs 1
            link set lo up"""
        inside(job, "ip", "-batch", "-", stdin=commands)


def traffic(connection):
    return connection["sent_bytes"], connection["received_bytes"]


@pytest.fixture(scope="module")
def run(shared_lab):
    """A client, its forked child and a server, beside a bystander in the client's namespace."""
    lab = shared_lab
    client, server = lab.job("unshare", "--net"), lab.job("unshare", "--net")
    join_by_cable(client, server)
    inside(server, tool("nft"), LOSE_PACKETS)
    bystander = lab.job("nsenter", "--net", f"--target={client.pid}")
    far, near = ("192.0.2.2", server.listen("192.0.2.2")), ("::1", bystander.listen("::1"))
    ports = {name: client.connect(name, *near) for name in ("old", "closed", "idle")}
    ports["lossy"] = client.connect("lossy", *far)
    for name in ("old", "closed", "idle"):
        client.send(name, 999)
    retransmits_before = client.send("lossy", 100_000)
    child = client.fork()
    recording = lab.begin("net", child, client.pid, server.pid)
    client.send("old", 5000)
    client.send("closed", 6000)
    client.finish("closed")
    ports["reset"] = client.connect("reset", *near)
    client.send("reset", 7000)
    client.reset("reset")
    client.brief_connections(*far, BRIEF)
    bystander.brief_connections(*near, 3)
    retransmits = client.send("lossy", 1_000_000) - retransmits_before
    report = recording.stop()
    rows = lab.gputap.query(
        report.folder, "SELECT c.*, pid FROM connections c JOIN processes USING (process)"
    )
    of_client = [row for row in rows if row["pid"] == client.pid]
    ends = {
        (int(row["local"].rpartition(":")[2]), row["peer"]): row
        for row in of_client
        if row["sent_bytes"] not in range(1, BRIEF + 1)
    }
    named = {
        name: ends[port, f"{far[0]}:{far[1]}" if name == "lossy" else f"[::1]:{near[1]}"]
        for name, port in ports.items()
    }
    return SimpleNamespace(**locals())


def test_bytes_are_those_of_the_capture(run):
    assert {name: (*traffic(row), row["state"]) for name, row in run.named.items()} == {
        "old": (5000, 0, "established"),
        "closed": (6000, GOODBYE, "closed"),
        "idle": (0, 0, "established"),
        "reset": (7000, 0, "closed"),
        "lossy": (1_000_000, 0, "established"),
    }
    assert all(0 < row["rtt_ns"] <= row["max_rtt_ns"] < 10**9 for row in run.named.values())


def test_brief_connections_are_whole_at_both_ends(run):
    sizes = range(1, BRIEF + 1)
    sent = [traffic(row) for row in run.of_client if row not in run.named.values()]
    served = [traffic(row) for row in run.rows if row["pid"] == run.server.pid]
    assert sorted(sent) == [(size, GOODBYE) for size in sizes]
    assert sorted(served) == [(0, 1_000_000), *((GOODBYE, size) for size in sizes)]


def test_retransmits_equal_the_kernels_count_and_are_told_first(run):
    assert run.named["lossy"]["retransmits"] == run.retransmits >= 10
    headline = run.lab.gputap.run("report", "--pid", run.client.pid, run.report.folder).stdout.split("\n\n")[
        0
    ]
    assert f"The connection to {run.named['lossy']['peer']} is losing packets" in headline


def test_a_bystander_never_appears_and_a_forked_child_repeats_nothing(run):
    assert len(run.of_client) == BRIEF + len(run.named)
    assert run.report.by_pid[run.child]["tcp"]["connections"] == 0


def test_the_json_equals_the_rows(run):
    process = run.report.by_pid[run.client.pid]
    keys = ("sent_bytes", "received_bytes", "sent_segments", "retransmits")
    totals = {key: sum(row[key] for row in run.of_client) for key in keys}
    assert process["tcp"] == {"connections": len(run.of_client), **totals}
    assert process["connections"][0].items() <= run.named["lossy"].items()


def test_an_ordinary_user_gets_sampled_connections_and_the_reason_for_the_rest(lab):
    public = Path(lab.enter_context(tempfile.TemporaryDirectory()))
    for path in (BUILD / "gputap", BUILD / "libduckdb.so", JOB):
        Path(shutil.copy(path, public)).chmod(0o755)
    public.chmod(0o1777)
    job = lab.job(*AS_NOBODY, script=public / JOB.name)
    apart = lab.job("unshare", "--net", *AS_NOBODY, script=public / JOB.name)
    job.connect("old", "127.0.0.1", job.listen("127.0.0.1"))
    job.send("old", 999)
    options = {"wrapper": AS_NOBODY, "program": public / "gputap"}
    recording = lab.begin("syscalls,net", job.pid, apart.pid, folder=public / "profile", **options)
    job.send("old", 5000)
    processes = recording.stop().by_pid
    assert sorted(map(traffic, processes[job.pid]["connections"])) == [(0, 5000), (5000, 0)]
    sources = processes[job.pid]["sources"]
    assert sources["net"]["state"] == "on" and "misses brief connections" in sources["net"]["reason"]
    text = lab.gputap.run("report", public / "profile", "--pid", job.pid).stdout
    assert "TCP connections  2 seen: " in text and "Brief connections and the last bytes" in text
    assert sources["syscalls"]["state"] == "unavailable" and "needs root" in sources["syscalls"]["reason"]
    assert "another network namespace" in processes[apart.pid]["sources"]["net"]["reason"]
    doctor = lab.gputap.run("doctor", "-p", job.pid, status=None, **options).stdout
    assert "eBPF needs root" in doctor
