"""Each program that a teardown calls, made to hang. A test and a benchmark watch how the command then ends."""

import json
import math
import select
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.host.processes import LOOPBACK
from kube_teardown.sandbox.objects import is_deleting
from kube_teardown.sandbox.sandbox import Sandbox

FOR_EVER = 600


@dataclass
class Hang:
    target: str
    words: str
    """How a message must name the party."""
    calls: Callable[[], int]
    """How many calls are hanging."""
    env: dict[str, str] = field(default_factory=dict)

    def holds_the_run(self) -> bool:
        return self.calls() > 0


class _Stall(socketserver.ThreadingTCPServer):
    """Passes bytes on to a port on loopback until `when` is true of some, and from then on answers nothing."""

    daemon_threads = True

    def __init__(self, url: str, when: Callable[[bytes], object]):
        super().__init__((LOOPBACK, 0), _Relay)
        self.port, self.when = urlsplit(url).port, when
        self.stalled: list[object] = []
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}{urlsplit(url).path}"


class _Relay(socketserver.BaseRequestHandler):
    server: _Stall

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.port)) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                if self.server.stalled or (source is self.request and self.server.when(data)):
                    self.server.stalled.append(self)
                    while self.request.recv(1 << 16):
                        pass
                    return
                other[source].sendall(data)


@contextmanager
def _stalling(url: str, when: Callable[[bytes], object]) -> Iterator[_Stall]:
    with _Stall(url, when) as stall:
        threading.Thread(target=stall.serve_forever, args=[0.05], name="stall", daemon=True).start()
        try:
            yield stall
        finally:
            stall.shutdown()


class Hangs:
    """Each method makes a cluster whose teardown meets one party that hangs."""

    NAMES = (
        *("management", "workload", "retry_after", "exec_plugin", "aws", "kind"),
        *("prefect_before_the_run", "prefect_during_the_run"),
    )

    def __init__(self, sandbox: Sandbox, folder: Path, prefect_url: str):
        self._sandbox, self._folder, self._prefect_url = sandbox, folder, prefect_url

    @contextmanager
    def management(self) -> Iterator[Hang]:
        yield self._api_server("management", "timeout", None, "")

    @contextmanager
    def workload(self) -> Iterator[Hang]:
        yield self._api_server("workload", "timeout", "DELETE", "/services/web$")

    @contextmanager
    def retry_after(self) -> Iterator[Hang]:
        yield self._api_server("workload", "429", "GET", "/persistentvolumeclaims")

    @contextmanager
    def exec_plugin(self) -> Iterator[Hang]:
        config, plugin = yaml.safe_load(self._sandbox.kubeconfig.read_text()), self._program("login")
        for user in config["users"]:
            user["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": str(plugin)}}
        (file := self._folder / "kubeconfig").write_text(json.dumps(config))
        yield Hang(self._cluster().target, str(plugin), plugin.with_suffix(".ran").exists, {"KUBECONFIG": str(file)})

    @contextmanager
    def aws(self) -> Iterator[Hang]:
        target = self._cluster(aws=True).target
        with _stalling(self._sandbox.env()["AWS_ENDPOINT_URL"], bool) as stall:
            env = {name: stall.url for name in self._sandbox.env() if name.startswith("AWS_ENDPOINT_URL")}
            yield Hang(target, "AWS", stall.stalled.__len__, env)

    @contextmanager
    def kind(self) -> Iterator[Hang]:
        has_run = self._program("kind").with_suffix(".ran").exists
        yield Hang("kind/ci-1", "`kind get clusters`", has_run, {"PATH": str(self._folder)})

    @contextmanager
    def prefect_before_the_run(self) -> Iterator[Hang]:
        with _stalling(self._prefect_url, lambda data: b"POST /api/flows/" in data) as stall:
            yield Hang(self._cluster().target, stall.url, stall.stalled.__len__, {"PREFECT_API_URL": stall.url})

    @contextmanager
    def prefect_during_the_run(self) -> Iterator[Hang]:
        cluster = self._cluster()
        cluster.stick("shop/web")
        with _stalling(self._prefect_url, lambda _: is_deleting(cluster.record() or {"metadata": {}})) as stall:
            yield Hang(cluster.target, "the Prefect server", stall.stalled.__len__, {"PREFECT_API_URL": stall.url})

    def _cluster(self, aws: bool = False) -> Cluster:
        cluster = self._sandbox.cluster(aws=aws)
        cluster.add_machines(1)
        cluster.add_load_balancer("shop/web")
        return cluster

    def _api_server(self, plane: str, fault: str, method: str | None, path: str) -> Hang:
        cluster = self._cluster()
        faults = cluster.behind_proxy()
        faults.stall_seconds = faults.retry_after = FOR_EVER
        faults.script(fault, method, path, times=math.inf, plane=plane)
        return Hang(cluster.target, faults.proxies[plane].url, lambda: faults.counts[fault])

    def _program(self, name: str) -> Path:
        file = self._folder / name
        ran = str(file.with_suffix(".ran"))
        file.write_text(f"#!{sys.executable} -S\nimport time\nopen({ran!r}, 'w').close()\ntime.sleep({FOR_EVER})\n")
        file.chmod(0o755)
        return file
