"""Stands in for a hosted chat-completions API. It refuses what that API refuses, and replies by a script."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP, STALL = object(), object()


def completion(reason, **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": None, "refusal": None, **message},
        "logprobs": None,
        "finish_reason": reason,
    }
    return 200, {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "choices": [choice]}, {}


def says(text, reason="stop"):
    return completion(reason, content=text)


def calls(*wanted):
    """Each is a tool's name and the text of its arguments."""
    made = [
        {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(wanted)
    ]
    return completion("tool_calls", tool_calls=made)


def fails(status, message, code=None, retry_after=None):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return status, {"error": error}, {"Retry-After": retry_after} if retry_after else {}


def check_request(request):
    assert request["model"]
    for tool in request["tools"]:
        assert tool["type"] == "function"
        assert re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"])
        assert tool["function"]["parameters"]["type"] == "object"
    unanswered = []
    for message in request["messages"]:
        assert isinstance(message["content"], str) or message["tool_calls"]
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
            continue
        assert not unanswered
        assert message["role"] in ("system", "user", "assistant")
        assert message.get("tool_calls") != []
        for call in message.get("tool_calls", ()):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            unanswered.append(call["id"])
    assert not unanswered


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.take(self.path, self.headers, body)
        if reply is STALL:
            self.rfile.read(1)
        if reply in (HANG_UP, STALL):
            return
        status, content, headers = reply
        text = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """The script's last reply repeats. A reply may be a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.play()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, *script):
        self.script, self.requests, self.keys, self.sizes, self.faults = list(script), [], [], [], []

    def take(self, path, headers, body):
        self.requests.append(json.loads(body))
        self.keys.append(headers["Authorization"])
        self.sizes.append(len(body))
        try:
            assert (path, headers["Content-Type"]) == ("/v1/chat/completions", "application/json")
            check_request(self.requests[-1])
        except (AssertionError, KeyError, ValueError) as fault:
            self.faults.append(fault)
            return fails(400, f"invalid request: {fault!r}")
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return reply(self.requests[-1]) if callable(reply) else reply

    def tool_replies(self):
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]
