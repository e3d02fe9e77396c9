"""A port on loopback before a Prefect server. It counts the requests, and can fail them."""

import re
import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

_REQUEST = re.compile(rb"(GET|POST|PUT|PATCH|DELETE) (/\S*) HTTP/1\.1\r\n")


class PrefectProxy:
    def __init__(self, url):
        self.leads_to = url
        self.status = 0
        """If set, the answer to every request."""
        self.requests = []
        """The time, method and path of each. Opening a WebSocket counts as one."""
        self._listener, self._open = socket.create_server(("127.0.0.1", 0)), set()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/api"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _cut(self._listener)
        self.fail_with(0)

    def fail_with(self, status):
        """Cuts every connection, WebSockets included. 0 lets requests through again."""
        self.status = status
        for connection in list(self._open):
            _cut(connection)

    def most_in_a_minute(self):
        moments = [moment for moment, *_ in self.requests]
        return max(sum(start <= moment < start + 60 for moment in moments) for start in moments)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        self._open.add(client)
        target = urlsplit(self.leads_to)
        with suppress(OSError), socket.create_connection((target.hostname, target.port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pump, args=[server, client], daemon=True).start()
            while data := client.recv(1 << 16):
                if request := _REQUEST.match(data):
                    self.requests.append((time.monotonic(), *(each.decode() for each in request.groups())))
                if not (status := self.status):
                    server.sendall(data)
                elif request:
                    head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nRetry-After: 1\r\nContent-Length: 2"
                    client.sendall(head.encode() + b"\r\n\r\n{}")
            _cut(server)
        self._open.discard(client)
        _cut(client)


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    _cut(sink)


def _cut(connection):
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
