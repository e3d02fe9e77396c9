"""One real program: enclosed, with an environment that holds nothing of the user's, until the sandbox is reset."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from kube_teardown.sandbox import identities
from kube_teardown.sandbox.cluster import Surroundings
from kube_teardown.sandbox.controllers import enclosure
from kube_teardown.sandbox.host.processes import Process
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.planes.servers import kubeconfig_text


class Program:
    """It can connect only to what `kubeconfig` and `reach` were given before `start`."""

    def __init__(self, sandbox: Surroundings, path: Path):
        self._sandbox, self._path = sandbox, path
        self._ports: set[int] = set()
        self.home = Path(tempfile.mkdtemp(prefix=f"{path.name}-", dir=sandbox.folder))
        self._log = self.home / f"{path.name}.log"

    def reach(self, url: str) -> str:
        self._ports.add(urlsplit(url).port or 0)
        return url

    def kubeconfig(self, plane: Plane) -> Path:
        context = self.reach(plane.url), plane.endpoint.ca, plane.token_for(identities.CONTROLLERS)
        file = self.home / f"{plane.name}.kubeconfig"
        file.write_text(kubeconfig_text({plane.name: context}))
        return file

    def start(
        self, flags: Mapping[str, object], env: Mapping[str, str] | None = None, served: Iterable[int] = ()
    ) -> Process:
        """`served` are the ports on which it is called from outside."""
        return self._start([f"--{flag}={value}" for flag, value in flags.items()], env, served)

    def run(self, arguments: Iterable[str], env: Mapping[str, str]) -> tuple[int, str]:
        """Runs it to its end. Returns the exit code and the output."""
        self._log.write_text("")
        return self._start(arguments, env, ()).wait(), self._log.read_text()

    def _start(self, arguments: Iterable[str], env: Mapping[str, str] | None, served: Iterable[int]) -> Process:
        sealed = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "HOME": str(self.home),
        }
        command = enclosure.enclosed([self._path, *arguments], self._ports, served)
        process = Process(command, self._log, {**(env or {}), **sealed})
        self._sandbox.until_reset.callback(process.stop)
        return process
