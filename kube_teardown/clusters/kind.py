"""A kind cluster: the `kind` program, and a record that lives in the cluster and goes just before it."""

import shlex
import shutil
import subprocess

from kube_teardown.clusters import context
from kube_teardown.clusters.target import Target
from kube_teardown.errors import NoSuchTargetError, TeardownError, TransientError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.brake import Brake
from kube_teardown.spec import AwsSpec, ClusterSpec, ControlPlaneSpec

ASK_SECONDS = 30
DELETE_SECONDS = 300


class KindRecord(context.ContextRecord):
    """The target decides that the cluster goes, not the ConfigMap, which `context/` shares."""

    _deleted = False

    @property
    def spec(self) -> ClusterSpec:
        return super().spec.model_copy(update={"control_plane": ControlPlaneSpec(type="kind")})

    def owes(self, step: str) -> bool:
        return not self._deleted if step == "control-plane" else super().owes(step)

    def finish(self, step: str) -> None:
        super().finish(step)
        self._deleted |= step == "control-plane"

    def leave(self) -> None:
        """After this, nothing asks its server about it again."""
        if not self.gone:
            self.release()
            self.gone = True


def open_record(target: Target, brake: Brake | None, aws: AwsSpec | None) -> KindRecord:
    if target.name not in clusters():
        raise NoSuchTargetError(f"{target} does not exist: `kind get clusters` does not list it")
    api = connect(target.name, brake)
    return KindRecord(target, api, *context.read_or_draft(api, aws))


def clusters() -> list[str]:
    return _run("get", "clusters").split()


def connect(name: str, brake: Brake | None) -> Api:
    fetch = ("get", "kubeconfig", "--name", name)
    transport = kubeconfig.from_text(lambda: _run(*fetch), f"kind's kubeconfig for {name}")
    return Api(transport, brake, f"kubectl --kubeconfig <(kind {shlex.join(fetch)})")


def delete(name: str, kubeconfig_file: str | None) -> None:
    """kind also takes the cluster's context out of that kubeconfig."""
    chosen = (f"--kubeconfig={kubeconfig_file}",) if kubeconfig_file else ()
    _run("delete", "cluster", "--name", name, *chosen, seconds=DELETE_SECONDS)


def _run(*arguments: str, seconds: int = ASK_SECONDS) -> str:
    if not (program := shutil.which("kind")):
        raise TeardownError("the program `kind` is not on PATH; install it, or run this where the cluster was made")
    command = f"`kind {shlex.join(arguments)}`"
    try:
        done = subprocess.run(
            [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise TransientError(f"{command} did not end within {seconds}s") from None
    except OSError as error:
        raise TeardownError(f"{command} could not be started: {error.strerror}") from None
    if done.returncode:
        raise TeardownError(f"{command} failed with exit code {done.returncode}: {done.stderr.strip()[-500:]}")
    return done.stdout
