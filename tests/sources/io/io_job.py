"""Calls a function for each line of input, [name, arguments...] in JSON, and prints "done" and its result."""

import contextlib
import ctypes
import json
import mmap
import os
import select
import socket
import struct
import sys
import threading
import time

ODD_NAME = b'it\'s "odd"\n\x1b[31m\xff%s;--'
kept = {}


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def touch(path, size=1):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"x" * size)
    os.close(fd)


def mark(name):
    os.access(f"/{name}", os.F_OK)


def mixed_work(folder):
    mark("begin")
    for number in range(20):
        with open(f"{folder}/mixed", "w") as file:
            file.write("secret")
            file.flush()
            os.fsync(file.fileno())
        os.path.exists(f"{folder}/missing")
        os.listdir(folder)
        time.sleep(number % 2 / 1000)
    mark("end")


def reuse_descriptors(folder, count):
    """File N gets N bytes. Two threads fight over the numbers, and each file is deleted for the next."""

    def write_files(first):
        for size in range(first, count + 1, 2):
            touch(f"{folder}/{size}", size)
            os.unlink(f"{folder}/{size}")

    for thread in [in_thread(write_files, first) for first in (1, 2)]:
        thread.join()


def use_each_kind(folder):
    """Each write has its own size."""
    touch(os.fsencode(folder) + b"/" + ODD_NAME, 1001)
    deep = folder + "/d" * 60
    os.makedirs(deep)
    touch(f"{deep}/leaf", 1002)
    first, second = (os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT) for name in ("first", "second"))
    os.write(first, bytes(1003))
    os.dup2(second, first)
    os.write(first, bytes(1004))
    os.rename(f"{folder}/second", f"{folder}/renamed")
    os.write(first, bytes(1005))
    touch("/dev/null", 1006)
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(f"\0gputap-test-{os.getpid()}")
        server.listen()
        client.connect(server.getsockname())
        client.send(bytes(1007))
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.sendto(bytes(1008), udp.getsockname())
        port = udp.getsockname()[1]
    with contextlib.suppress(FileNotFoundError):
        os.stat("absent", dir_fd=os.open(folder, os.O_RDONLY))
    return port


def block(name, kind, path=None):
    """Leaves a thread in a call, and returns its id."""
    if kind == "fifo":
        os.mkfifo(path)
        return in_thread(os.open, path, os.O_RDONLY).native_id
    if kind == "pipe":
        source, kept[name] = os.pipe()
        return in_thread(os.read, source, 1).native_id
    return in_thread(kept[name].recv, 1).native_id


def unblock(name):
    os.write(kept[name], b"x")


def flood(count):
    for _ in range(count):
        os.getppid()
    select.select([], [], [], 0.002)


def listen(host):
    """Each connection is read to its end, and answered with 7 bytes."""
    server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)

    def answer(connection):
        with connection, contextlib.suppress(ConnectionError):
            while connection.recv(1 << 20):
                pass
            connection.send(b"goodbye")

    def serve():
        while True:
            in_thread(answer, server.accept()[0])

    in_thread(serve)
    return server.getsockname()[1]


def connect(name, host, port):
    kept[name] = socket.create_connection((host, port))
    return kept[name].getsockname()[1]


def send(name, size):
    """Returns the kernel's count of retransmits, once all is acknowledged."""
    kept[name].sendall(bytes(size))
    while True:
        info = kept[name].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 148)
        unacked, retransmits, unsent = struct.unpack_from("24xI72xI40xI", info)
        if not unacked and not unsent:
            return retransmits
        time.sleep(0.001)


def finish(name):
    with kept.pop(name) as connection:
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(100):
            pass


def reset(name):
    with kept.pop(name) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def brief_connections(host, port, count):
    """Connection N sends N bytes."""
    for size in range(1, count + 1):
        connect("brief", host, port)
        kept["brief"].sendall(bytes(size))
        finish("brief")


def fork():
    """The child holds all the sockets, and does nothing."""
    child = os.fork()
    if not child:
        time.sleep(600)
    return child


def load_verbs(path, folder):
    kept["verbs"] = ctypes.CDLL(path)
    kept["verbs"].open_double()
    touch(f"{folder}/uverbs0")
    with open(f"{folder}/uverbs0", "r+b") as device:
        kept["device"] = mmap.mmap(device.fileno(), 1)


def verb(name, argument):
    """On another thread than the main one."""
    results = []
    in_thread(lambda: results.append(getattr(kept["verbs"], name)(argument))).join()
    return results[0]


def has_breakpoint(name):
    return ctypes.string_at(getattr(kept["verbs"], name), 1) == b"\xcc"


def sends_are_probed():
    kept["verbs"].send_function.restype = ctypes.c_void_p
    return ctypes.string_at(kept["verbs"].send_function(), 1) == b"\xcc"


print("ready", os.getpid(), flush=True)
for line in sys.stdin:
    function, *arguments = json.loads(line)
    print("done", json.dumps(globals()[function](*arguments)), flush=True)
