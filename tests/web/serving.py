"""A `gputap view` under test."""

import contextlib
import signal
from urllib.parse import parse_qs, urlsplit

from support.api import Api
from support.child import Child
from support.gputap import finish
from support.paths import GPUTAP, ROOT

TRAINING = ROOT / "tests/fixtures/format-1-h100-train"


class Server(Api):
    def __init__(self, child):
        self.child = child
        self.url = "http://" + child.wait_for_line("http://")
        self.port = urlsplit(self.url).port
        self.token = parse_qs(urlsplit(self.url).query)["token"][0]

    def stop(self):
        """Ends it as Ctrl-C does, and fails if a sanitizer spoke."""
        self.child.signal(signal.SIGINT)
        finish(self.child)


@contextlib.contextmanager
def serving(folder, *arguments, **options):
    child = Child([GPUTAP, "view", "--no-browser", *arguments], folder, **options)
    try:
        server = Server(child)
        yield server
        server.stop()
    finally:
        child.end()
