"""The sources `syscalls` and `net` on a job that uses a real GPU."""

import os

from support.paths import needs_root

JOB = """
import os, socket, sys, torch
x = torch.ones(1024, 1024, device="cuda")
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
served = server.accept()[0]
torch.save(x @ x, sys.argv[1])
print("ready", flush=True)
for _ in sys.stdin:
    torch.cuda.empty_cache()
    with open(sys.argv[1], "wb") as checkpoint:
        torch.save(torch.cat([x @ x] * 8), checkpoint)
        checkpoint.flush()
        os.fsync(checkpoint.fileno())
    client.sendall(bytes(1000))
    served.recv(1000, socket.MSG_WAITALL)
    print("ok", flush=True)
"""


@needs_root
def test_a_checkpoint_the_driver_and_a_connection_are_seen(gputap, start_job, tmp_path):
    checkpoint = tmp_path / "checkpoint.pt"
    job = start_job("python3", "-c", JOB, checkpoint)
    recording = gputap.begin("-p", job.pid, "--with", "syscalls,net", env={"GPUTAP_BPF_LOG": 1})
    recording.wait_until_recording()
    for _ in range(3):
        job.ask("step", "ok")
    report = recording.stop()
    print(gputap.run("report", report.folder).stdout)
    process = report.only
    assert process["sources"]["syscalls"]["state"] == "on", recording.child.stderr[-6000:]
    assert process["sources"]["syscalls"]["dropped"] == 0
    targets = {(call["name"], call["file"]): call for call in process["syscall_targets"]}
    assert targets["fsync", str(checkpoint)]["count"] == 3
    written = sum(call["bytes"] for (_, file), call in targets.items() if file == str(checkpoint))
    assert written == 3 * os.path.getsize(checkpoint)
    assert ("ioctl", "/dev/nvidiactl") in targets
    assert (process["tcp"]["sent_bytes"], process["tcp"]["received_bytes"]) == (3000, 3000)
    assert job.finish() == 0
