"""The agent under a server that says whatever the test likes, as a faulty or taken-over one might."""

import contextlib
import http.server
import json
import secrets
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from fleets import make_certificate
from support import proc
from support.gputap import finish
from support.paths import ROOT, needs_root
from support.waiting import wait_for

WORKER = (sys.executable, ROOT / "tests/live/jobs/worker.py")
LONG = {"sources": ["python", "kernels"], "duration_ms": 600_000}


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        script, route = self.server, self.path.removeprefix("/api/v1/agent/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        reply = {"unix_ns": str(time.time_ns())}
        with script.changed:
            script.heard.append((route, body, self.headers["Authorization"]))
            if route == "poll":
                script.changed.wait_for(lambda: script.reply["revision"] != body["revision"], timeout=5)
                reply = script.reply
        text = script.garbage or json.dumps(reply).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *_):
        pass


class Script(http.server.ThreadingHTTPServer):
    def __init__(self, gputap, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.gputap, self.state, self.url = gputap, folder / "state", f"http://127.0.0.1:{self.server_port}"
        self.changed, self.heard, self.garbage = threading.Condition(), [], None
        self.reply = {"revision": 1, "captures": []}

    def start_agent(self, *arguments, **options):
        arguments = "agent", "--server", self.url, "--state", self.state, *arguments
        self.agent = self.gputap.start(*arguments, env={"GPUTAP_TOKEN": "first"}, **options)
        return self.agent

    def say(self, **reply):
        with self.changed:
            self.reply = {"revision": self.reply["revision"] + 1, "captures": [], **reply}
            self.changed.notify_all()

    def order(self, targets, settings=LONG, capture=None, **more):
        self.ordered = {
            "capture": capture or secrets.token_hex(16),
            "targets": targets,
            "settings": settings,
            **more,
        }
        self.heard.clear()
        self.say(captures=[{"order": self.ordered, "start": None}])

    def choose_start(self, ahead_s=0):
        start = {"unix_ns": str(time.time_ns() + ahead_s * 10**9)}
        self.say(captures=[{"order": self.ordered, "start": start}])

    def wait_to_hear(self, route, condition=lambda body: True):
        def find():
            return next((body for said, body, _ in self.heard if said == route and condition(body)), None)

        return self.agent.wait_until(find, f"it had sent {route}")

    def wait_for_state(self, state):
        route = f"captures/{self.ordered['capture']}/progress"
        progress = self.wait_to_hear(route, lambda body: body["state"] in (state, "failed"))
        assert progress["state"] == state, progress
        return progress

    def refusal(self, *order, **more):
        self.order(*order, **more)
        return self.wait_for_state("failed")["error"]

    def begin_recording(self, job):
        self.order({"pids": [job.pid]})
        self.wait_for_state("armed")
        self.choose_start()
        self.wait_for_state("recording")
        assert proc.has_probe_thread(job.pid)

    def capture_folders(self):
        return [path for path in (self.state / "agent-captures").iterdir() if path.is_dir()]


@pytest.fixture
def script(gputap, tmp_path):
    with Script(gputap, tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def stop(agent):
    agent.signal(signal.SIGTERM)
    return finish(agent)


def test_an_order_that_is_not_typed_and_bounded_is_refused(script, start_job):
    job, agent = start_job(*WORKER), script.start_agent()
    named = {"pids": [job.pid]}
    for targets, settings, cause in [
        (named, {"cupti": "/tmp/x.so"}, "cannot hold 'cupti'"),
        ({**named, "command": "true"}, {}, "cannot hold 'command'"),
        ({"pids": [str(job.pid)]}, {}, "whole number"),
        ({"pids": [-1]}, {}, "whole number"),
        ({"pids": [job.pid] * 1025}, {}, "at most 1024"),
        ({"pods": ["../../x"]}, {}, "UID"),
        ({}, {}, "names no process"),
        (named, {"duration_ms": 2**62}, "from 1 to 3600000"),
        (named, {"duration_ms": 1, "steps": 1}, "either"),
        (named, {"sources": ["python,cpu"]}, "list of names"),
        (named, {"steps": 1, "step_at": "a:b\n"}, "MODULE:QUALNAME"),
        (named, {"steps": 1, "step_at": "a:" + "b" * 300}, "under 256"),
    ]:
        assert cause in script.refusal(targets, settings)
    assert "cannot hold 'output'" in script.refusal(named, output="/tmp/x")
    script.order(named, capture="../" + "a" * 29)
    script.wait_to_hear("poll", lambda body: body["revision"] == script.reply["revision"])
    stop(agent)
    assert not proc.has_probe_library(job.pid)
    assert [path.name for path in script.state.rglob("*")] == ["agent-captures"]


@needs_root
def test_it_lists_and_records_only_what_is_worth_profiling(script, start_job, inside):
    sleeper = start_job(*inside, "sh", "-c", "echo ready $$; exec cat").lines("ready")[0]
    no_width = "\N{COMBINING ACUTE ACCENT}" * 9000
    launch = f"echo launcher $$; RANK=3 {sys.executable} {WORKER[1]} --token=hush a{no_width}; true"
    job = start_job(*inside, "sh", "-c", launch)
    launcher, worker = int(job.lines("launcher")[0]), int(job.lines("ready")[0])
    entering = script.start_agent(wrapper=inside)
    assert script.wait_to_hear("inventory") == {"cards": []} or Path("/dev/nvidiactl").exists()
    script.say(wants_processes=True)
    [listed] = script.wait_to_hear("inventory", lambda body: "processes" in body)["processes"]
    assert (listed["pid"], listed["parent"], listed["rank"], listed["user"]) == (worker, launcher, 3, "root")
    assert "worker.py --token=*** a" in listed["command"] and len(listed["command"].encode()) < 2010

    agent = int(proc.status(proc.children(entering.pid)[0])["NSpid"].split()[-1])
    assert "whole node" in script.refusal({"pids": [1]})
    assert "is gputap" in script.refusal({"pids": [agent]})
    assert "records no other" in script.refusal({"pids": [int(sleeper)]})
    assert "no process has pid 9999" in script.refusal({"pids": [worker, 9999]})
    assert "uses a GPU" in script.refusal({"all_gpu": True})
    script.order({"pids": [launcher]})
    script.wait_for_state("armed")
    assert [proc.has_probe_library(pid) for pid in proc.descendants(job.pid)] == [False, True]


def test_a_start_that_is_far_off_lets_go_of_the_job(script, start_job):
    job, agent = start_job(*WORKER), script.start_agent()
    for ahead_s, cause in [(3600, "ahead"), (-3600, "past")]:
        script.order({"pids": [job.pid]})
        script.wait_for_state("armed")
        script.choose_start(ahead_s)
        assert cause in script.wait_for_state("failed")["error"]
        proc.assert_let_go(job.pid)
    assert not script.capture_folders()
    stop(agent)


def test_an_order_is_never_recorded_twice(script, start_job):
    job, agent = start_job(*WORKER), script.start_agent()
    script.begin_recording(job)
    children = proc.children(agent.pid)  # one may still be listing the node's cards
    assert children
    agent.signal(signal.SIGKILL)
    proc.assert_let_go(job.pid)
    wait_for(lambda: all(proc.state(child) in (None, "Z") for child in children), "its recorder to end too")
    assert script.capture_folders()
    script.order({"pids": [job.pid]}, capture=script.ordered["capture"])
    agent = script.start_agent()
    assert "restarted while it recorded" in script.wait_for_state("failed")["error"]
    assert not script.capture_folders()
    stop(agent)


def test_sigterm_lets_go_of_the_job_and_tells_the_server(script, start_job):
    job, agent = start_job(*WORKER), script.start_agent()
    script.begin_recording(job)
    sockets = {name for name in proc.descriptors(agent.pid) if name.startswith("socket:")}
    for table in ("tcp", "tcp6"):
        rows = [line.split() for line in Path(f"/proc/{agent.pid}/net/{table}").read_text().splitlines()]
        assert not sockets & {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}, "it listens"
    stop(agent)
    assert "was stopped" in script.wait_for_state("failed")["error"]
    assert not script.capture_folders()
    proc.assert_let_go(job.pid)
    assert job.ask("6 * 7", "value") == "42"


def test_it_outlasts_nonsense_and_takes_up_a_new_token(script, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    script.garbage = b"<html>"
    agent = script.start_agent("--token-file", token)
    agent.wait_until(lambda: "not as a gputap server does" in agent.stderr, "it had complained")
    script.garbage = b'{"revision": "1", "captures": 7}'
    agent.wait_until(lambda: "not a gputap server's" in agent.stderr, "it had complained again")
    token.write_text("second\n")
    script.garbage = None
    agent.wait_until(lambda: "connected to" in agent.stderr, "it had connected")
    assert script.heard[-1][2] == "Bearer second"
    assert "another agent uses" in finish(script.start_agent(), 1).stderr
    stop(agent)


def test_it_trusts_only_the_certificate_of_its_authority_and_name(start_fleet, gputap, tmp_path):
    certificate, key = make_certificate(tmp_path)
    fleet = start_fleet("--tls-cert", certificate, "--tls-key", key, ca_file=certificate)
    token = {"GPUTAP_TOKEN": fleet.mint("agent", "a")}
    for url, trust, said in [
        (fleet.url, (), "--ca-file"),
        (f"https://localhost:{fleet.port}", ("--ca-file", certificate), "a name that its certificate holds"),
        (fleet.url, ("--ca-file", certificate), "connected to"),
    ]:
        agent = gputap.start(
            "agent", "--server", url, "--instance-id", "a", "--state", tmp_path, *trust, env=token
        )
        agent.wait_until(lambda agent=agent: "gputap: " in agent.stderr, "it had tried")
        assert said in stop(agent).stderr


@pytest.mark.parametrize(
    ("options", "token", "status", "fix"),
    [
        ((), "x", 2, "--server URL"),
        (("--server", "http://node.invalid"), "x", 1, "--allow-plain-http"),
        (("--server", "http://127.0.0.1.node.invalid"), "x", 1, "--allow-plain-http"),
        (("--server", "http://localhost:hush@node.invalid"), "x", 1, "only a host"),
        (("--server", "https://node.invalid", "--token", "hush"), "x", 2, "--token-file"),
        (("--server", "https://node.invalid"), "hush\nHeader: x", 1, "holds no token"),
        (("--server", "https://node.invalid", "--instance-id", "../a"), "x", 2, "letters, digits"),
    ],
)
def test_wrong_usage_names_the_fix_and_no_secret(gputap, tmp_path, options, token, status, fix):
    # A state that cannot be made, so that it would not dial out even if a check were missing.
    (tmp_path / "file").touch()
    said = gputap.run(
        "agent", "--state", tmp_path / "file", *options, status=status, env={"GPUTAP_TOKEN": token}
    ).stderr
    assert fix in said and "hush" not in said
