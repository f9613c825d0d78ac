"""A real S3-compatible store, with authentication, on loopback."""

import contextlib
import json
import re
import socket
import subprocess
from pathlib import Path

from ports import reserve_port
from support.child import Child
from support.paths import dependency, tool

KEYS = {"writer": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"]}


def credentials(name):
    return {"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": f"secret/of+{name}"}


class Seaweed:
    """It has the bucket `profiles`. Tests look into it with curl, and so not through gputap's code."""

    def __init__(self, port):
        self.port = port

    def call(self, method, target):
        """The body of a reply that is a success, or None."""
        done = subprocess.run(
            [
                *(tool("curl"), "--silent", "--fail", "--noproxy", "*", "--request", method),
                *("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", ":".join(credentials("writer").values())),
                *("--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"),
                f"http://127.0.0.1:{self.port}/profiles{target}",
            ],
            capture_output=True,
            check=False,
        )
        return None if done.returncode else done.stdout

    def _keys(self, query):
        return sorted(re.findall("<Key>(.*?)</Key>", self.call("GET", query).decode()))

    def objects(self, prefix):
        return self._keys(f"?list-type=2&prefix={prefix}")

    def unfinished_uploads(self, prefix):
        return self._keys(f"?prefix={prefix}&uploads=")


@contextlib.contextmanager
def running_seaweed(folder):
    """The first write waits about 15 s for it to warm up."""
    identities = [
        {"name": name, "actions": actions, "credentials": [dict(zip(("accessKey", "secretKey"), keys))]}
        for name, actions in KEYS.items()
        for keys in [credentials(name).values()]
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    reservations = [reserve_port() for _ in names]
    ports = [each.getsockname()[1] for each in reservations]
    command = [
        *(dependency("servers/bin/weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-master.peers=none"),
        *("-s3", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in zip(names, ports)),
    ]
    child = Child(command, folder, cwd=folder)
    try:
        seaweed = Seaweed(ports[0])

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", seaweed.port)) == 0

        child.wait_until(is_listening, "SeaweedFS listened")
        child.wait_until(lambda: seaweed.call("PUT", "") is not None, "SeaweedFS made the bucket")
        yield seaweed
    finally:
        child.end()
        for port in ports:
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()
        for each in reservations:
            each.close()
