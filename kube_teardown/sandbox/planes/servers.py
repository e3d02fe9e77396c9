"""What a control plane must offer, whether it is made of plain processes or by kind."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import yaml

# With no node life cycle controller, a stand-in Node stays Ready without heartbeats.
CONTROLLERS = (
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbagecollector",
    "job",
    "persistentvolume-binder",
    "podgc",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "statefulset",
)
"""Not the namespace controller: it goes by name, and after a reset might empty a new namespace with an old name."""
CONTROLLER_FLAGS = {
    "controllers": ",".join(CONTROLLERS),
    "kube-api-qps": "5000",
    "kube-api-burst": "5000",
    "leader-elect": "false",
    "use-service-account-credentials": "false",
}
API_FLAGS = {
    "audit-log-maxsize": "100000",  # In MB. The log is read by offset, so it must not rotate, and 0 means 100.
    # Both would wait for controllers that are off.
    "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    ca: Path
    tokens: Mapping[str, str]
    audit_log: Path


class Servers(Protocol):
    shares_revisions: bool
    """Whether resourceVersions can be compared across planes."""

    def start_api(self, name: str) -> Endpoint: ...

    def start_controllers(self, name: str) -> None:
        """Called once the CRDs are in, and again when the garbage collector must learn of a change."""

    def stop(self) -> None: ...


def kubeconfig_text(contexts: Mapping[str, tuple[str, Path, str]]) -> str:
    """Each context is (URL, CA, token). The first is the current one."""
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(contexts)),
        "clusters": [
            {
                "name": name,
                "cluster": {
                    "server": url,
                    "certificate-authority-data": base64.b64encode(ca.read_bytes()).decode(),
                },
            }
            for name, (url, ca, _) in contexts.items()
        ],
        "users": [{"name": name, "user": {"token": token}} for name, (_, _, token) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
    }
    return yaml.safe_dump(document, sort_keys=False)
