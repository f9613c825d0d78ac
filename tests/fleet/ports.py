"""Ports for servers that are told theirs, or that start twice."""

import socket


def reserve_port():
    """A socket that is bound and does not listen. While it is open, Linux gives its port to no one who asks
    for a free one or connects, but a server with SO_REUSEADDR may listen there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder
