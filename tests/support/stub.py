"""An HTTP server on loopback that answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn

import yaml


class Stub(ThreadingMixIn, HTTPServer):
    """An HTTP server for what a real API server cannot be made to do. `answer` handles each request."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = Exchange.reply
        self.tokens = []
        self.over = threading.Event()

    def server_bind(self):
        # HTTPServer's own would ask DNS for this machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def kubeconfig(self, user=None, **cluster):
        return yaml.safe_dump(
            {
                "current-context": "a",
                "clusters": [{"name": "a", "cluster": {"server": self.url, **cluster}}],
                "users": [{"name": "a", "user": user or {}}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            }
        )


class Exchange(BaseHTTPRequestHandler):
    def serve(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.tokens.append(self.headers.get("Authorization"))
        with suppress(OSError):
            self.server.answer(self)

    do_GET = do_POST = do_DELETE = serve

    def reply(self, status=200, headers=(), message="hello"):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps({"message": message}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with Stub() as server:
        if tls:
            server.socket, server.url = tls.wrap_socket(server.socket, True), server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()
