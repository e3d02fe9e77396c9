"""What a cluster shows of where it runs, from which a cloud works out its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kube_teardown.clouds.protocol import Cloud, Evidence
from kube_teardown.errors import RefusedError
from kube_teardown.kube.core import Node
from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.kube.transport import Server


class UnplacedError(Exception):
    """The evidence is missing, or points at several places. The catcher adds how to name the cloud."""


@dataclass(frozen=True)
class Sighting:
    nodes: Sequence[Node]
    server: Server
    hints: Hints
    expected: Mapping[str, str]
    """Settings that the user gave, by their names in the spec. They choose among what is found, and add nothing."""
    unchecked: list[str] = field(default_factory=list)
    """The cloud adds here what it was not allowed to check."""

    def only(self, setting: str, what: str, found: set[str]) -> str:
        """Returns the one value that was found, or the one among several that the user gave."""
        given, listed = self.expected.get(setting), ", ".join(sorted(found))
        if given is not None and given not in found:
            raise UnplacedError(f"its {what} is given as {given}, but the cluster shows {listed}")
        if given is None and len(found) > 1:
            raise UnplacedError(f"its Nodes show several {what}s: {listed}")
        return given or min(found)


def provider(node: Node) -> str:
    """What the Node's provider ID begins with, such as `gce`. Empty if it has none."""
    return node.spec.provider_id.partition(":")[0]


def confirm(cloud: Cloud, seen: Sighting) -> None:
    """Checks that the credentials lead to the Ready Nodes, before anything in the cluster is deleted."""
    nodes = frozenset(node.spec.provider_id for node in seen.nodes)
    running = frozenset(node.spec.provider_id for node in seen.nodes if node.status.ready)
    try:
        cloud.locate(Evidence(nodes=nodes, running=running))
    except RefusedError as error:
        raise UnplacedError(str(error).rstrip(".")) from None
