"""The real `kind` program, over the stand-in for Docker."""

import shlex
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from kube_teardown.sandbox.cluster import Surroundings
from kube_teardown.sandbox.controllers import enclosure
from kube_teardown.sandbox.planes import binaries
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.sandbox.standins.docker import Container, Docker

CLUSTER, ROLE = "io.x-k8s.kind.cluster", "io.x-k8s.kind.role"
AUTHORITY = "/etc/kubernetes/pki/ca.crt"


class Kind:
    """Whoever starts `kind` from `env`, it is enclosed and finds only this `docker` and this `kubeconfig`."""

    def __init__(self, sandbox: Surroundings):
        home = Path(tempfile.mkdtemp(prefix="kind-", dir=sandbox.folder))
        self.docker, self.kubeconfig = Docker(home), home / "kubeconfig"
        sandbox.until_reset.callback(self.docker.stop)
        self.env = {"PATH": str(home)}
        self._contexts: dict[str, tuple[str, Path, str]] = {}
        sealed = {**self.env, "HOME": home, "KUBECONFIG": self.kubeconfig, "KIND_EXPERIMENTAL_PROVIDER": "docker"}
        command = [shutil.which("env") or "/usr/bin/env", "-i", *(f"{name}={value}" for name, value in sealed.items())]
        command += enclosure.enclosed([binaries.folder(binaries.KIND) / "kind"])
        (home / "kind").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (home / "kind").chmod(0o755)

    def add_cluster(self, name: str, plane: Plane, url: str = "", control_planes: int = 1) -> list[Container]:
        """Adds its containers, the control plane's first. Its API server is the plane's, at `url` if that is given."""
        _, authority, _ = self._contexts[f"kind-{name}"] = (url or plane.url, *plane.context()[1:])
        self.kubeconfig.write_text(kubeconfig_text(self._contexts))
        inside = plane.kubeconfig(url=f"https://{name}-control-plane:6443")
        files = {"/etc/kubernetes/admin.conf": inside, AUTHORITY: authority.read_text()}
        published = urlsplit(url or plane.url).netloc.replace(":", "\t")
        roles = {f"control-plane{n if n > 1 else ''}": "control-plane" for n in range(1, control_planes + 1)}
        roles |= {role: role for role in ("worker", "external-load-balancer")[: 1 + (control_planes > 1)]}
        added = [
            Container(f"{name}-{suffix}", {CLUSTER: name, ROLE: role}, dict(files), published)
            for suffix, role in roles.items()
        ]
        self.docker.containers |= {container.name: container for container in added}
        return added

    def stop_cluster(self, name: str) -> None:
        for container in self.docker.containers.values():
            container.is_running &= container.labels[CLUSTER] != name
