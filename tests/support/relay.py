"""A port on loopback that leads to a server, until a test cuts it. To a client, that server has then died."""

import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def relayed(url):
    """Yields another URL for the same server. After the block, its connections are cut and new ones are refused."""
    target = urlsplit(url)
    listener, connections = socket.create_server(("127.0.0.1", 0)), []

    def accept():
        with suppress(OSError):
            while True:
                connections.append(client := listener.accept()[0])
                connections.append(server := socket.create_connection((target.hostname, target.port)))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()

    (accepting := threading.Thread(target=accept, daemon=True)).start()
    try:
        yield target._replace(netloc=f"127.0.0.1:{listener.getsockname()[1]}").geturl()
    finally:
        _cut(listener)
        accepting.join(5)
        for connection in connections:
            _cut(connection)


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _cut(connection):
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
