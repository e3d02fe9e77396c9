"""What an API server was asked, from its own audit log."""

import json
import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from kube_teardown.sandbox.identities import CONTROLLERS, SANDBOX

_READS = ["get", "list", "watch"]
_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_QUESTIONS = ("authorization.k8s.io", "authentication.k8s.io")
_RULES = [
    {"level": "None", "users": ["system:apiserver", "system:kube-scheduler", "system:anonymous"]},
    {"level": "None", "userGroups": ["system:nodes"]},
    {"level": "None", "users": [SANDBOX, CONTROLLERS], "verbs": _READS},
    {"level": "Metadata", "users": [CONTROLLERS]},
    {"level": "Request", "verbs": ["delete"]},  # Even for a Secret, the body holds only options.
    {
        "level": "Metadata",
        "resources": [
            {"group": "", "resources": ["secrets"]},
            {"group": "authentication.k8s.io", "resources": ["tokenreviews"]},
        ],
    },
    {"level": "Request", "verbs": _WRITES},
    {"level": "Metadata"},
]


def write_policy(file: Path) -> None:
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
    file.write_text(json.dumps(policy | {"rules": _RULES}))


@dataclass(frozen=True)
class Request:
    plane: str
    user: str
    verb: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int
    received: datetime
    completed: datetime
    """For a watch, when it was opened."""
    dry_run: bool
    body: Any
    uri: str

    @property
    def is_write(self) -> bool:
        """Dry runs count. Access reviews do not: they are questions, though sent as creates."""
        return self.verb in _WRITES and self.group not in _QUESTIONS


class AuditLog:
    def __init__(self, plane: str, file: Path):
        self._plane, self._file = plane, file
        self._lock = threading.Lock()
        self._offset = 0
        self._requests: list[Request] = []

    def read(self) -> list[Request]:
        with self._lock, self._file.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                event = json.loads(line)
                if (event["verb"] == "watch") == (event["stage"] == "ResponseStarted"):
                    self._requests.append(self._parse(event))
            return list(self._requests)

    def take(self) -> list[Request]:
        """Reads, and forgets what was read."""
        requests = self.read()
        with self._lock:
            del self._requests[: len(requests)]
        return requests

    def _parse(self, event: dict[str, Any]) -> Request:
        target, body = event.get("objectRef", {}), event.get("requestObject")
        is_dry_delete = event["verb"].startswith("delete") and bool((body or {}).get("dryRun"))
        return Request(
            plane=self._plane,
            user=_user(event),
            verb=event["verb"],
            group=target.get("apiGroup", ""),
            resource=target.get("resource", ""),
            subresource=target.get("subresource", ""),
            namespace=target.get("namespace", ""),
            name=target.get("name", ""),
            code=event.get("responseStatus", {}).get("code", 0),
            received=datetime.fromisoformat(event["requestReceivedTimestamp"]),
            completed=datetime.fromisoformat(event["stageTimestamp"]),
            dry_run="dryRun=" in event["requestURI"] or is_dry_delete,
            body=body,
            uri=event["requestURI"],
        )


def _user(event: dict[str, Any]) -> str:
    """Cluster API reaches a workload with the same kubeconfig Secret as a teardown does."""
    return CONTROLLERS if "cluster.x-k8s.io/" in event.get("userAgent", "") else str(event["user"].get("username", ""))
