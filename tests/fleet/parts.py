"""Plays the nodes of a capture, from the point at which each has its profile."""

import contextlib
import hashlib
import io
import json
import os
import random
import shutil
import tarfile

from fleets import running
from support.gputap import finish
from support.paths import BUILD, ROOT
from support.waiting import wait_for

TRAINING = ROOT / "tests/fixtures/format-1-h100-train"
TRANSFER = BUILD / "tests/unit/storage/transfer"
PIECE_BYTES = 512 << 10


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def make_part(folder, rank, padding=0, **top):
    """A real profile as that rank's, with `padding` bytes of noise in a table that no report reads."""
    shutil.copytree(TRAINING, folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    (process,) = manifest["processes"]
    process["rank"] = rank
    if padding:
        table = folder / "zoom_slices/process=0"
        table.mkdir(parents=True)
        (table / "part-00000.parquet").write_bytes(random.Random(rank).randbytes(padding))
        process["tables"]["zoom_slices"] = {"rows": 1, "parts": 1, "bytes": padding}
    (folder / "manifest.json").write_text(json.dumps({**manifest, **top}))
    return folder


def pack(files, *more):
    """An archive of {name: content}, and of further TarInfo that have no content."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
        for info in more:
            archive.addfile(info)
    return stream.getvalue()


def unpack(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


def token_of(name):
    return sha256(name.encode())


class Depot:
    """A Fleet's storage. Its nodes are a, b and c, and it has a second operator, called other."""

    def __init__(self, fleet):
        self.fleet = fleet

    def begin(self, *instances, name="test"):
        """Gives the id of a capture that waits for those nodes."""
        for instance in instances:
            self.fleet.get("/agent/poll", method="POST", body={}, token=token_of(instance))
        targets = [{"instance": instance, "all_gpu": True} for instance in instances]
        # These nodes do not poll, so they would soon count as lost.
        body = {
            "name": name,
            "targets": targets,
            "settings": {"duration_ms": 100},
            "node_timeout_ms": 600_000,
        }
        return self.fleet.get("/captures", method="POST", body=body)["id"]

    def announce(self, capture, instance, content):
        options = {"token": token_of(instance), "bytes": len(content), "sha256": sha256(content)}
        return self.fleet.ask(f"/agent/captures/{capture}/part", method="POST", **options)

    def put(self, capture, instance, offset, piece, digest=None):
        options = {"token": token_of(instance), "offset": offset, "sha256": digest or sha256(piece)}
        return self.fleet.ask(f"/agent/captures/{capture}/part", method="PUT", body=piece, **options)

    def send(self, capture, instance, content):
        """Speaks the protocol itself, and gives the reply that acknowledges or refuses."""

        def last_reply():
            reply = self.announce(capture, instance, content)
            while reply.status == 200 and (offset := reply.json["received_bytes"]) < len(content):
                reply = self.put(capture, instance, offset, content[offset : offset + PIECE_BYTES])
            return (reply.status != 200 or reply.json["is_stored"]) and reply

        return wait_for(last_reply, "the part to be stored")

    def start_sending(self, capture, instance, folder, port=None, wrapper=()):
        """The agent's own code for this, as a Child."""
        url = f"http://127.0.0.1:{port or self.fleet.port}"
        env = {"GPUTAP_TOKEN": token_of(instance)}
        return self.fleet.run(*wrapper, TRANSFER, "send", url, capture, folder, env=env)

    def fetch(self, capture, folder, status=0):
        env = {"GPUTAP_TOKEN": self.fleet.token}
        return finish(self.fleet.run(TRANSFER, "fetch", self.fleet.url, capture, folder, env=env), status)

    def outcome(self, capture):
        def ended():
            now = self.fleet.get(f"/captures/{capture}")
            return now["state"] in ("done", "failed", "cancelled") and now

        return wait_for(ended, "the capture to end")

    def store(self, folder, name="test"):
        """A whole capture of one node."""
        capture = self.begin("a", name=name)
        assert self.send(capture, "a", pack(files_of(folder))).status == 200
        assert self.outcome(capture)["state"] == "done"
        return capture

    def fail(self, capture, instance):
        body = {"state": "failed", "error": "it melted"}
        self.fleet.get(
            f"/agent/captures/{capture}/progress", method="PUT", body=body, token=token_of(instance)
        )

    def cancel(self, capture):
        self.fleet.get(f"/captures/{capture}/cancel", method="POST")
        self.outcome(capture)

    def assert_holds(self, capture, *folders):
        """The capture's profile has exactly these parts' tables, in this order."""
        assert self.outcome(capture)["state"] == "done"
        reply = self.fleet.ask(f"/profiles/{capture}/archive")
        assert reply.status == 200, reply.body
        stored = unpack(reply.body)
        del stored["manifest.json"]
        assert stored == {
            name.replace("process=0", f"process={index}"): content
            for index, folder in enumerate(folders)
            for name, content in files_of(folder).items()
            if name != "manifest.json"
        }

    def history(self):
        return [capture["id"] for capture in self.fleet.get("/captures")["captures"]]

    def files(self, below):
        """Files may go while it looks."""
        return sorted(name for _, _, names in os.walk(self.fleet.state / below) for name in names)


@contextlib.contextmanager
def depot_in(folder, *arguments, nodes="abc", **options):
    tokens = folder / "tokens"
    lines = [f"agent {name} {token_of(name)}\n" for name in nodes]
    lines += [f"operator {name} {token_of(name)}\n" for name in ("first", "other")]
    tokens.write_text("".join(lines))
    with running(folder, "--tokens-file", tokens, *arguments, **options) as fleet:
        fleet.token = token_of("first")
        yield Depot(fleet)
