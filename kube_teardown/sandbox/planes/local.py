"""Control planes as plain processes on loopback, all on one etcd."""

import os
import threading
from collections.abc import Collection, Mapping
from pathlib import Path

import urllib3

from kube_teardown.errors import StoppedError
from kube_teardown.sandbox import identities
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process
from kube_teardown.sandbox.planes.servers import API_FLAGS, CONTROLLER_FLAGS, CONTROLLERS, Endpoint, kubeconfig_text
from kube_teardown.sandbox.referees import audit


class LocalServers:
    shares_revisions = True

    def __init__(self, folder: Path, programs: Path):
        self._folder, self._programs = folder, programs
        self._lock = threading.Lock()
        self._stopped = False
        self._processes: dict[str, Process] = {}
        self._ports: list[Port] = []
        self._etcd = self._address("http")
        peers = self._address("http")
        etcd = self._run(
            "etcd",
            "etcd",
            {
                "data-dir": folder / "etcd",
                "listen-client-urls": self._etcd,
                "advertise-client-urls": self._etcd,
                "listen-peer-urls": peers,
                "initial-advertise-peer-urls": peers,
                "initial-cluster": f"default={peers}",
                "unsafe-no-fsync": "true",
            },
        )
        try:
            with urllib3.PoolManager() as pool:
                etcd.wait_until(lambda: _answers(pool, f"{self._etcd}/health"))
        except BaseException:
            self.stop()
            raise

    def start_api(self, name: str) -> Endpoint:
        home = self._folder / name
        home.mkdir()
        identities.write_certificates(home)
        audit.write_policy(home / "audit-policy.json")
        tokens = identities.write_tokens(home / "tokens.csv")
        endpoint = Endpoint(self._address("https"), home / "ca.crt", tokens, home / "audit.log")
        (home / "controllers.yaml").write_text(
            kubeconfig_text({name: (endpoint.url, endpoint.ca, tokens[identities.CONTROLLERS])})
        )
        server = self._run(f"{name}-apiserver", "kube-apiserver", self._api_flags(name, endpoint))
        headers = {"Authorization": f"Bearer {tokens[identities.SANDBOX]}"}
        with urllib3.PoolManager(ca_certs=str(endpoint.ca), headers=headers) as pool:
            server.wait_until(lambda: _answers(pool, f"{endpoint.url}/readyz"))
        return endpoint

    def start_controllers(self, name: str, without: Collection[str] = (), adding: Collection[str] = ()) -> None:
        if running := self._processes.get(f"{name}-controllers"):
            running.stop()
        flags = {
            **CONTROLLER_FLAGS,
            "controllers": ",".join(controller for controller in (*CONTROLLERS, *adding) if controller not in without),
            "kubeconfig": self._folder / name / "controllers.yaml",
            "secure-port": 0,
        }
        self._run(f"{name}-controllers", "kube-controller-manager", flags)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for process in reversed(self._processes.values()):
            process.stop()
        for port in self._ports:
            port.release()

    def _api_flags(self, name: str, endpoint: Endpoint) -> dict[str, object]:
        home = self._folder / name
        return {
            **API_FLAGS,
            "etcd-servers": self._etcd,
            "etcd-prefix": f"/{name}",
            "etcd-count-metric-poll-period": 0,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": endpoint.url.rpartition(":")[2],
            "endpoint-reconciler-type": "none",
            "tls-cert-file": home / "server.crt",
            "tls-private-key-file": home / "server.key",
            "token-auth-file": home / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-key-file": home / "accounts.key",
            "service-account-signing-key-file": home / "accounts.key",
            "service-account-issuer": endpoint.url,
            # Services get addresses from here, and the server calls them for webhooks and aggregated APIs.
            # With routing by endpoints, it dials none of them.
            "service-cluster-ip-range": "10.96.0.0/16",
            "enable-aggregator-routing": "true",
            "enable-priority-and-fairness": "false",
            "profiling": "false",
            "audit-policy-file": home / "audit-policy.json",
            "audit-log-path": endpoint.audit_log,
        }

    def _address(self, scheme: str) -> str:
        self._ports.append(port := Port())
        return f"{scheme}://{LOOPBACK}:{port.number}"

    def _run(self, name: str, program: str, flags: Mapping[str, object]) -> Process:
        command = [str(self._programs / program), *(f"--{flag}={value}" for flag, value in flags.items())]
        with self._lock:
            if self._stopped:
                raise StoppedError("the sandbox has stopped")
            # Fewer collections trade a little memory for a faster start.
            env = {"GOGC": "300", "GOMAXPROCS": os.environ.get("GOMAXPROCS", "")}
            process = self._processes[name] = Process(command, self._folder / f"{name}.log", env)
        return process


def _answers(pool: urllib3.PoolManager, url: str) -> bool:
    try:
        return pool.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False
