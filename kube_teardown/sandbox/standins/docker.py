"""Docker, as far as kind's `get` and `delete` and a teardown call it. No container runs.

The program `docker` only passes its arguments to this process, over a socket in its own folder.
"""

import json
import re
import socketserver
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

_PROGRAM = """#!{python} -IS
import _socket, os, sys
way = _socket.socket(_socket.AF_UNIX)
way.connect({socket!r})
way.sendall("\\0".join(sys.argv[1:]).encode())
way.shutdown(_socket.SHUT_WR)
answer = b"".join(iter(lambda: way.recv(65536), b""))
has_failed = answer[:1] != b"0"
os.write(2 if has_failed else 1, answer[1:])
sys.exit(has_failed)
"""
_LABEL = re.compile(r'\{\{ ?(?:\.Label|index \.Config\.Labels) "(.+)" ?\}\}')


class DockerError(Exception):
    pass


@dataclass
class Container:
    name: str
    labels: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    published: str = ""
    """The host and port to which its API server's port is published, with a tab between them."""
    is_running: bool = True

    def formatted(self, template: str) -> str:
        if label := _LABEL.fullmatch(template):
            return self.labels.get(label[1], "")
        if ".NetworkSettings.Ports" in template and self.is_running:
            return self.published
        if not (known := {"{{.Names}}": self.name, "{{.State.Running}}": json.dumps(self.is_running)}.get(template)):
            raise DockerError(f"template parsing error: {template}")
        return known

    def read(self, path: str) -> str:
        if path not in self.files:
            raise DockerError(f"Could not find the file {path} in container {self.name}")
        return self.files[path]


class _Call(socketserver.StreamRequestHandler):
    server: "Docker"

    def handle(self) -> None:
        try:
            answer = "0" + self.server.answer(self.rfile.read().decode().split("\0"))
        except DockerError as error:
            answer = f"1Error response from daemon: {error}\n"
        self.wfile.write(answer.encode())


class Docker(socketserver.UnixStreamServer):
    def __init__(self, folder: Path):
        """Puts the program `docker` into the folder, and answers it until `stop`."""
        super().__init__(socket := str(folder / "socket"), _Call)
        self.containers: dict[str, Container] = {}
        self.before_removal: Callable[[], object] = lambda: None
        """May raise DockerError."""
        (folder / "docker").write_text(_PROGRAM.format(python=sys.executable, socket=socket))
        (folder / "docker").chmod(0o755)
        threading.Thread(target=self.serve_forever, args=[0.05], name="docker", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, arguments: list[str]) -> str:
        match arguments:
            case ["ps", "-a", "--filter", label, "--format", template]:
                key, _, value = label.removeprefix("label=").partition("=")
                found = [c for c in self.containers.values() if key in c.labels and value in ("", c.labels[key])]
                return "".join(f"{container.formatted(template)}\n" for container in found)
            case ["inspect", "--format", template, *names]:
                return "".join(f"{self._named(name).formatted(template)}\n" for name in names)
            case ["exec", "--privileged", name, "cat", path]:
                if not self._named(name).is_running:
                    raise DockerError(f"container {name} is not running")
                return self._named(name).read(path)
            case ["cp", source, destination]:
                name, _, path = source.partition(":")
                Path(destination).write_text(self._named(name).read(path))
            case ["start", *names]:
                for name in names:
                    self._named(name).is_running = True
            case ["rm", "-f", "-v", *names]:
                self.before_removal()
                for name in names:
                    self.containers.pop(name, None)
            case _:
                raise DockerError(f"the sandbox does not know the call {arguments}")
        return ""

    def _named(self, name: str) -> Container:
        if name not in self.containers:
            raise DockerError(f"No such container: {name}")
        return self.containers[name]
