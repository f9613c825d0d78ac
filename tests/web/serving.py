"""A `gputap view` under test."""

import contextlib
import http.client
import json
import signal
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode, urlsplit

from support.child import Child
from support.gputap import finish
from support.paths import GPUTAP, ROOT
from support.waiting import PATIENCE_S

TRAINING = ROOT / "tests/fixtures/format-1-h100-train"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """A route such as "info" is of the first profile; one with a leading / is below /api/v1."""

    def __init__(self, child):
        self.child = child
        self.url = "http://" + child.wait_for_line("http://")
        self.port = urlsplit(self.url).port
        self.token = parse_qs(urlsplit(self.url).query)["token"][0]

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S))

    def send(self, method, target, headers, body=None):
        """Adds nothing, not even the token."""
        with self.connect() as connection:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def ask(self, route, /, method="GET", body=None, **parameters):
        path = "/api/v1" + (route if route.startswith("/") else f"/profiles/0/{route}")
        target = f"{path}?{urlencode(parameters)}" if parameters else path
        return self.send(method, target, {"Authorization": f"Bearer {self.token}"}, body)

    def get(self, route, /, **options):
        """The JSON of a request that must succeed."""
        reply = self.ask(route, **options)
        assert reply.status == 200, reply.body
        return reply.json

    def refusal(self, route, /, status=400, **options):
        """The message of a request that must fail."""
        reply = self.ask(route, **options)
        assert reply.status == status, reply.body[:500]
        return reply.json["error"]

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
