"""A network between a client and a server on loopback, which a test may break."""

import contextlib
import socket
import threading


class Relay:
    """`meddle(data)` sees what a client sends, and gives what the server gets; None cuts the connection."""

    def __init__(self, server_port):
        self.server_port, self.meddle, self.sent_bytes = server_port, lambda data: data, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut_from(self, condition):
        """From the first data that meets it until mend(). Gives an Event that is set then."""
        is_cut = threading.Event()
        self.meddle = lambda data: is_cut.set() if is_cut.is_set() or condition(data) else data
        return is_cut

    def mend(self):
        self.meddle = lambda data: data

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        address = "127.0.0.1", self.server_port
        with contextlib.suppress(OSError), client, socket.create_connection(address) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._pass, args=(server, client, lambda data: data), daemon=True)
            back.start()
            self._pass(client, server, self._count)
            back.join()

    def _count(self, data):
        data = self.meddle(data)
        self.sent_bytes += len(data or b"")
        return data

    @staticmethod
    def _pass(source, target, change):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and (data := change(data)):
                target.sendall(data)
        for end in source, target:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
