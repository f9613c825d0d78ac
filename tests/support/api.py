"""Asks a gputap's HTTP server."""

import contextlib
import http.client
import json
from dataclasses import dataclass
from urllib.parse import urlencode

from support.waiting import PATIENCE_S, wait_for

OWN = object()


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Api:
    """It needs a `port` and a `token`. The route "info" is of `profile`, and "/routes" is below /api/v1."""

    host, profile = "127.0.0.1", "0"

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_S))

    def send(self, method, target, headers, body=None):
        """Adds nothing, not even the token."""
        with self.connect() as connection:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def ask(self, route, /, method="GET", body=None, token=OWN, **parameters):
        """A dict as the body is sent as JSON."""
        path = "/api/v1" + (route if route.startswith("/") else f"/profiles/{self.profile}/{route}")
        target = f"{path}?{urlencode(parameters)}" if parameters else path
        token = self.token if token is OWN else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.send(method, target, headers, json.dumps(body) if isinstance(body, dict) else body)

    def get(self, route, /, **options):
        """The JSON of a request that must succeed, whatever its `method`."""
        reply = self.ask(route, **options)
        assert reply.status == 200, reply.body
        return reply.json

    def refusal(self, route, /, status=400, **options):
        """The message of a request that must fail."""
        reply = self.ask(route, **options)
        assert reply.status == status, reply.body[:500]
        return reply.json["error"]

    def upload(self, files, **limits):
        """Sends the files' bytes in pieces, and gives the last state."""
        path = f"/uploads/{self.get('/uploads', method='POST', bytes=sum(map(len, files.values())))['id']}"
        for number, (name, content) in enumerate(files.items()):
            for offset in range(0, len(content) or 1, 500):
                piece = content[offset : offset + 500]
                self.get(f"{path}/files/{number}", method="PUT", body=piece, name=name, offset=offset)
        self.get(f"{path}/import", method="POST", **limits)
        return wait_for(lambda: (now := self.get(path))["state"] in ("open", "failed") and now, "the import")
