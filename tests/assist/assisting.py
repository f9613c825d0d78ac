"""A client of `gputap mcp` that can also send what no real one would."""

import itertools
import json

from support.gputap import finish
from support.paths import ROOT

FULL = ROOT / "tests/fixtures/format-1-h100-full"
ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"
META = "io.modelcontextprotocol/"
STATELESS = {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {}}


class Mcp:
    def __init__(self, child):
        self.child = child
        self._ids = itertools.count(1)

    def messages(self):
        """Every line of its output must be one."""
        messages = [json.loads(line) for line in self.child.lines()]
        assert all(message["jsonrpc"] == "2.0" for message in messages)
        return messages

    def send(self, method, **params):
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method}
        self.child.send(json.dumps({**message, "params": {"_meta": STATELESS, **params}}))
        return message["id"]

    def begin(self, name, **arguments):
        return self.send("tools/call", name=name, arguments=arguments)

    def cancel(self, number):
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}
        self.child.send(json.dumps(notice))

    def answer_to(self, number):
        def find():
            return [message for message in self.messages() if message.get("id") == number]

        return self.child.wait_until(find, f"the answer to {number}")[0]

    def ask(self, method, **params):
        return self.answer_to(self.send(method, **params))

    def _text(self, name, arguments, is_error):
        result = self.answer_to(self.begin(name, **arguments))["result"]
        assert result["isError"] == is_error, result
        return result["content"][0]["text"]

    def call(self, name, **arguments):
        return self._text(name, arguments, False)

    def failure(self, name, **arguments):
        return self._text(name, arguments, True)

    def rows(self, name, **arguments):
        return [json.loads(line) for line in self.call(name, **arguments).splitlines()]

    def tools(self):
        return {tool["name"] for tool in self.ask("tools/list")["result"]["tools"]}

    def close(self):
        self.child.finish()
        finish(self.child)
