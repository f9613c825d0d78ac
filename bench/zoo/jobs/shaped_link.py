"""Each rank has its own network namespace, and `tc` limits what rank 1 sends. Needs root and iproute2."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import pace

RANK, WORLD_SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
FOLDER = Path(os.environ.get("ZOO_FOLDER", tempfile.gettempdir()))


def run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


def await_file(name: str) -> str:
    while not (FOLDER / name).exists() or not (text := (FOLDER / name).read_text()):
        time.sleep(0.05)
    return text


def connect() -> None:
    """Rank 0 holds the switch. The namespaces end with their processes."""
    os.unshare(os.CLONE_NEWNET)
    (FOLDER / f"pid{RANK}").write_text(str(os.getpid()))
    if RANK == 0:
        run("ip link add switch up type bridge")
        for rank in range(WORLD_SIZE):
            pid = await_file(f"pid{rank}")
            run(f"ip link add port{rank} up master switch type veth peer name eth0 netns {pid}")
        (FOLDER / "wired").write_text("yes")
    await_file("wired")
    run(f"ip address add 10.0.0.{RANK + 1}/24 dev eth0", "ip link set eth0 up", "ip link set lo up")
    if RANK == 1 and not pace.HEALTHY:
        run("tc qdisc add dev eth0 root tbf rate 100mbit burst 32k latency 100ms")


def main() -> None:
    # Threads that PyTorch starts must be born in the new namespace.
    connect()
    import torch

    import group

    group.join(f"file://{FOLDER}/store", "eth0")
    model = torch.nn.parallel.DistributedDataParallel(group.layers(2, 256))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(2048, 256)
    while True:
        group.train(model, optimizer, batch)
        pace.step_done()


main()
