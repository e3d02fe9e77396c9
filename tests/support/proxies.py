"""Small forward proxies on loopback. Whatever they are asked for, they connect to the one server behind them."""

import base64
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, scheme, server, login, certificates):
        super().__init__(("127.0.0.1", 0), _Socks if scheme.startswith("socks") else _Http)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.behind, self.login = ("127.0.0.1", urlsplit(server).port), login
        self.asked = []
        """The host and port of each connection that it granted."""
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)


@contextmanager
def proxy(scheme, server, login="", certificates=None):
    """`login` is the `user:password` that it demands. `certificates` is a folder, for the scheme https."""
    with Proxy(scheme, server, login, certificates) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield running
        finally:
            running.shutdown()


class _Tunnel(StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, ValueError, IndexError):
            self.negotiate()

    def join(self, wanted, to_client=b"", to_server=b""):
        self.server.asked.append(wanted)
        with socket.create_connection(self.server.behind) as server:
            self.request.sendall(to_client)
            server.sendall(to_server)
            other = {self.request: server, server: self.request}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    other[source].sendall(data)


class _Http(_Tunnel):
    def negotiate(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        method, wanted, _ = head.decode().split(" ", 2)
        if self.server.login and b"Basic " + base64.b64encode(self.server.login.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        elif method == "CONNECT":
            self.join(wanted, to_client=b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            self.join(urlsplit(wanted).netloc, to_server=head + b"\r\n")


class _Socks(_Tunnel):
    def negotiate(self):
        read = self.rfile.read

        def counted():
            return read(read(1)[0])

        read(1)
        counted()
        self.wfile.write(b"\5\2" if self.server.login else b"\5\0")
        if self.server.login:
            read(1)
            is_right = b":".join((counted(), counted())) == self.server.login.encode()
            self.wfile.write(b"\1\0" if is_right else b"\1\1")
            if not is_right:
                return
        match read(4)[3]:
            case 1:
                host = socket.inet_ntoa(read(4))
            case 4:
                host = f"[{socket.inet_ntop(socket.AF_INET6, read(16))}]"
            case _:
                host = counted().decode()
        self.join(f"{host}:{int.from_bytes(read(2))}", to_client=b"\5\0\0\1" + bytes(6))
