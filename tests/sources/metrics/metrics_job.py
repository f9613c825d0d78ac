"""Runs each line of its input as Python."""

import socket
import sys
import time


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def connect():
    server = socket.create_server(("127.0.0.1", 0))
    return socket.create_connection(server.getsockname()), server.accept()[0]


print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
