"""Control planes made by kind, where there is Docker, and set up to behave as the local ones do."""

import base64
import json
import secrets
import shutil
import subprocess
from pathlib import Path

import yaml

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox import identities
from kube_teardown.sandbox.host.processes import LOOPBACK
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.planes.servers import API_FLAGS, CONTROLLER_FLAGS, Endpoint
from kube_teardown.sandbox.referees import audit
from kube_teardown.sandbox.waiting import until

_MOUNT = "/sandbox"
# Deletes the cluster when our end of the pipe closes, however this process ends.
_REAPER = 'read _; kind delete cluster --name "$0" --kubeconfig "$1"'


class KindServers:
    shares_revisions = False

    def __init__(self, folder: Path):
        if not shutil.which("kind"):
            raise TeardownError("a sandbox on kind needs the program kind, and Docker")
        self._folder = folder
        self._prefix = f"kube-teardown-{secrets.token_hex(3)}"
        self._reapers: list[subprocess.Popen[bytes]] = []

    def start_api(self, name: str) -> Endpoint:
        home, cluster = self._folder / name, f"{self._prefix}-{name}"
        home.mkdir()
        audit.write_policy(home / "audit-policy.json")
        tokens = identities.write_tokens(home / "tokens.csv")
        # Made here, or it would belong to root and be closed to us.
        (home / "audit.log").touch()
        (home / "kind.json").write_text(json.dumps(configuration(home)))
        admin = home / "admin.yaml"
        self._reapers.append(
            subprocess.Popen(
                ["/bin/sh", "-c", _REAPER, cluster, admin],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )
        options = [f"--name={cluster}", f"--config={home / 'kind.json'}", f"--kubeconfig={admin}"]
        made = subprocess.run(["kind", "create", "cluster", *options], capture_output=True, text=True, check=False)
        if made.returncode:
            raise TeardownError(f"kind could not make {cluster}: {made.stderr.strip()[-2000:]}")
        server = yaml.safe_load(admin.read_text())["clusters"][0]["cluster"]
        (home / "ca.crt").write_bytes(base64.b64decode(server["certificate-authority-data"]))
        endpoint = Endpoint(server["server"], home / "ca.crt", tokens, home / "audit.log")
        _strip(Plane(name, endpoint))
        return endpoint

    def start_controllers(self, name: str) -> None:
        """The kubelet starts the controller manager again once its container has stopped."""
        script = "crictl ps --quiet --name kube-controller-manager | xargs --no-run-if-empty crictl stop"
        node = f"{self._prefix}-{name}-control-plane"
        done = subprocess.run(["docker", "exec", node, "sh", "-c", script], capture_output=True, text=True, check=False)
        if done.returncode:
            raise TeardownError(f"cannot restart the controller manager on {node}: {done.stderr.strip()}")

    def stop(self) -> None:
        for reaper in self._reapers:
            reaper.communicate()


def configuration(home: Path) -> dict[str, object]:
    files = {
        "audit-policy-file": "audit-policy.json",
        "audit-log-path": "audit.log",
        "token-auth-file": "tokens.csv",
    }
    patch = {
        "kind": "ClusterConfiguration",
        "apiServer": {
            "extraArgs": API_FLAGS | {flag: f"{_MOUNT}/{file}" for flag, file in files.items()},
            "extraVolumes": [{"name": "sandbox", "hostPath": _MOUNT, "mountPath": _MOUNT, "pathType": "Directory"}],
        },
        "controllerManager": {"extraArgs": _controller_flags()},
    }
    node = {
        "role": "control-plane",
        "extraMounts": [{"hostPath": str(home), "containerPath": _MOUNT}],
        "kubeadmConfigPatches": [yaml.safe_dump(patch)],
    }
    return {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "networking": {"apiServerAddress": LOOPBACK, "disableDefaultCNI": True, "kubeProxyMode": "none"},
        "nodes": [node],
    }


def _controller_flags() -> dict[str, str]:
    """Here the controller manager is no administrator, so each controller needs its own account."""
    controllers = f"{CONTROLLER_FLAGS['controllers']},namespace,serviceaccount-token"
    return CONTROLLER_FLAGS | {"controllers": controllers, "use-service-account-credentials": "true"}


def _strip(plane: Plane) -> None:
    """Takes away kind's Node and add-ons: a Node that is always there would hide a wrong order.

    The control plane's static pods run on without it.
    """
    for kind in ("Deployment", "DaemonSet", "StorageClass", "Node"):
        for found in plane.list(kind):
            metadata = found["metadata"]
            plane.delete(kind, f"{metadata.get('namespace', '')}/{metadata['name']}")

    def has_no_pods() -> bool:
        pods = plane.list("Pod")
        for pod in pods:
            plane.delete("Pod", f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", grace_seconds=0)
        return not pods

    until(has_no_pods, "kind's own pods to go", 180)
    plane.close()
