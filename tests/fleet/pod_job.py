"""A job that gives the sources without a GPU something to see: Python, system calls and TCP."""

import socket
import time


def exchange(client, server):
    client.sendall(bytes(1000))
    return len(server.recv(1000)) + sum(range(100000))


with socket.create_server(("127.0.0.1", 0)) as listener:
    ends = socket.create_connection(listener.getsockname()), listener.accept()[0]
print("ready", flush=True)
while True:
    exchange(*ends)
    time.sleep(0.05)
