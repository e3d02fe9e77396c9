"""The containers of a cluster for which kind gives no kubeconfig. Only their runtime can say whether they run."""

import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from kube_teardown.errors import BlockedError, LostError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.run_context import RunContext
from kube_teardown.systems.kind import program
from kube_teardown.systems.kind.program import ProgramError

_RUNTIME = re.compile(r'command "(docker|podman|nerdctl|nerdctl\.lima|finch) exec ')
"""kind's error is the only place where it says which runtime it chose."""
_NO_CONTROL_PLANE = "could not locate any control plane nodes"
_AUTHORITY = "/etc/kubernetes/pki/ca.crt"


class StoppedClusterError(LostError):
    """No control plane container of the cluster runs."""

    def __init__(self, name: str, runtime: str = "", control_plane: str = "", start: str = ""):
        """Only the name is given where there is no such container, as after a delete that failed halfway."""
        state = "is stopped" if control_plane else "has no control plane container"
        way_in = f"To have them read, start it and run again: {start}\n" if start else ""
        super().__init__(
            f"the kind cluster {name} {state}, so its keep and protect signs cannot be read",
            f"{way_in}To delete it with all that is in it, run again with: --workload-gone",
            "KindCluster",
            name,
        )
        self._runtime, self._control_plane = runtime, control_plane

    def authority(self, ctx: RunContext) -> bytes:
        """The cluster's own certificate authority, which tells it from a namesake. Empty if it cannot be copied."""
        if not self._control_plane:
            return b""
        with tempfile.TemporaryDirectory(prefix="kube-teardown-") as folder, suppress(ProgramError, OSError):
            copy = Path(folder, "ca.crt")
            program.run(ctx, self._runtime, "cp", f"{self._control_plane}:{_AUTHORITY}", str(copy))
            return copy.read_bytes().strip()
        return b""


def connect(ctx: RunContext, name: str) -> Api:
    """Raises StoppedClusterError for a stopped cluster: kind reads its kubeconfig inside a running container."""
    fetch = ("get", "kubeconfig", "--name", name)
    origin = f"kind's kubeconfig for {name}"
    try:
        transport = kubeconfig.from_text(lambda: program.run(ctx, "kind", *fetch), origin, ctx=ctx)
    except ProgramError as error:
        if _NO_CONTROL_PLANE in error.stderr and name in program.clusters(ctx):
            raise StoppedClusterError(name) from None
        if runtime := _RUNTIME.search(error.stderr):
            with suppress(ProgramError):
                _raise_if_stopped(ctx, name, runtime[1])
        raise
    return Api(transport, ctx, kubeconfig.kubectl_with(f"kind {shlex.join(fetch)}"))


def _raise_if_stopped(ctx: RunContext, name: str, runtime: str) -> None:
    nodes = sorted(program.run(ctx, "kind", "get", "nodes", "--name", name).split())
    states = program.run(ctx, runtime, "inspect", "--format", "{{.State.Running}}", *nodes).split()
    stopped = [node for node, state in zip(nodes, states, strict=False) if state == "false"]
    control_plane = [node for node in nodes if re.search(r"-control-plane\d*$", node)]
    if not control_plane or control_plane[0] not in stopped:
        return
    start = shlex.join((runtime, "start", *stopped))
    if set(control_plane) <= set(stopped):
        raise StoppedClusterError(name, runtime, control_plane[0], start) from None
    reason = f"the kind cluster {name} may be alive, but kind gets no kubeconfig while {control_plane[0]} is stopped"
    raise BlockedError(reason, f"Start it, and run again: {start}", "KindCluster", name) from None
