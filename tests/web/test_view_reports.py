"""The routes that repeat `gputap report`, the command itself, and the exported file."""

import json
import re
import signal
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

from serving import TRAINING, Server, serving
from support.gputap import finish
from support.traces import US, Trace
from support.waiting import wait_for

HOSTILE = '</script><!--<img src=x onerror=alert(1)>,"start_ns":1'
HOUR_US = 3600_000_000


def save_rank(folder, rank, start, base_ns=1_700_000_000_000_000_000):
    trace = Trace(distributedInfo={"rank": rank, "world_size": 2}, baseTimeNanoseconds=base_ns)
    trace.annotation("ProfilerStep#1", start, 100)
    trace.kernel(HOSTILE, start + 10, 20)
    trace.gpu("unlaunched", start + 60, 20)
    return trace.save(folder / f"rank{rank}.json")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    return save_rank(folder, 0, 0), save_rank(folder, 1, 500)


def shifted(value, by_ns):
    if isinstance(value, list):
        return [shifted(item, by_ns) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item + by_ns if key in ("start_ns", "end_ns") and item is not None else shifted(item, by_ns)
        for key, item in value.items()
    }


def test_the_routes_repeat_the_report(view, gputap, ranks):
    for inputs in [TRAINING], ranks:
        server = view(*inputs)
        report = json.loads(gputap.run("report", "--json", *inputs).stdout)
        assert server.get("report") == report
        info = server.get("info")
        assert info["warnings"] == report["warnings"]
        for entry, process in zip(info["processes"], report["processes"], strict=True):
            assert server.get(f"processes/{entry['index']}/report") == shifted(
                process, int(entry["shift_ns"])
            )
    assert "no launch call" in report["warnings"][0]


def test_processes_share_one_axis_that_starts_at_zero(view, ranks):
    info = view(*ranks).get("info")
    assert [(process["start_ns"], process["end_ns"]) for process in info["processes"]] == [
        (0, 100 * US),
        (500 * US, 600 * US),
    ]
    assert (info["name"], info["duration_ns"], info["shares_clock"]) == (
        "rank0.json and 1 more",
        600 * US,
        True,
    )


def test_collectives_take_a_hosts_clock_error_off_the_axis(view, tmp_path):
    for rank, error in (0, 0), (1, 70_000):
        trace = Trace(distributedInfo={"rank": rank, "world_size": 2})
        for number in range(12):
            args = {
                "Collective name": "allreduce",
                "Group size": 2,
                "Process Group Name": "0",
                "Seq": number + 1,
            }
            trace.gpu("ncclDevKernel_AllReduce", error + 1000 * number**2, 200, args=args)
        trace.save(tmp_path / f"rank{rank}.json")
    first, second = view(tmp_path).get("info")["processes"]
    assert int(first["shift_ns"]) - int(second["shift_ns"]) == 70_000 * US
    assert first["start_ns"] == second["start_ns"] == 0


def test_processes_of_different_days_each_start_at_zero(view, tmp_path):
    info = view(save_rank(tmp_path, 0, 0), save_rank(tmp_path, 1, 25 * HOUR_US)).get("info")
    assert [process["start_ns"] for process in info["processes"]] == [0, 0]
    assert (info["duration_ns"], info["shares_clock"]) == (100 * US, False)


def test_the_headline_is_the_text_reports(view, gputap):
    paragraphs = gputap.run("report", TRAINING).stdout.split("\n\n")
    opening = next(text for text in paragraphs if text.startswith("The GPU was"))  # after the findings
    for route in "headline", "processes/0/headline":
        sentences = view(TRAINING).get(route)["sentences"]
        assert " ".join(sentence["text"] for sentence in sentences).split() == opening.split()
        assert sentences[0]["tone"] == "strong"


def test_ctrl_c_removes_the_temporary_files(tmp_path, ranks):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with serving(tmp_path, ranks[0], env={"TMPDIR": scratch}) as server:
        assert list(scratch.glob("*/profile/manifest.json"))
        assert server.child.lines() == [server.url]
    assert not list(scratch.iterdir())


def test_a_browser_gets_a_url_that_works_once(gputap, tmp_path, view):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/url\n')
    browser.chmod(0o755)
    server = Server(gputap.start("view", TRAINING, env={"BROWSER": browser}))
    wait_for((tmp_path / "url").exists, "the browser")
    url = urlsplit((tmp_path / "url").read_text().strip())
    assert server.token not in url.query
    assert server.token != view(TRAINING).token
    assert server.send("GET", f"/api/v1/profiles?{url.query}", {}).status == 401
    first, second = (server.send("GET", f"{url.path}?{url.query}", {}) for _ in range(2))
    assert (first.status, first.headers["Location"], second.status) == (303, f"/?token={server.token}", 401)
    server.child.signal(signal.SIGTERM)
    finish(server.child)


def test_the_command_says_what_is_wrong(gputap, view, tmp_path):
    taken = gputap.run("view", TRAINING, "--port", view(TRAINING).port, status=1)
    assert re.search(r"cannot listen on port \d+: Address already in use; name another", taken.stderr)
    assert "is not a port" in gputap.run("view", TRAINING, "--port", "65536", status=2).stderr
    assert gputap.run("view", tmp_path / "missing", status=1).stdout == ""


class Replies(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.by_target, self.tags, self._target = {}, set(), None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._target = dict(attrs).get("data-target")

    def handle_data(self, data):
        if self._target:
            self.by_target[self._target], self._target = json.loads(data), None


def test_an_exported_file_holds_the_servers_replies(gputap, view, ranks):
    replies = Replies(gputap.run("export", *ranks, "--format", "html", "-o", "-").stdout)
    assert "img" not in replies.tags
    assert replies.by_target["/profiles/0/processes/1/report"]["top_kernels"][0]["name"] == HOSTILE
    for target, reply in replies.by_target.items():
        assert view(*ranks).ask(target).json == reply, target


def test_an_exported_file_details_only_the_chosen_process(gputap, ranks):
    targets = Replies(gputap.run("export", *ranks, "--format=html", "--rank=1", "-o", "-").stdout).by_target
    assert [target for target in targets if target.endswith("/report")] == ["/profiles/0/processes/1/report"]
