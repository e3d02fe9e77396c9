"""What the `nodes` step and `delete-machine` ask of a machine system."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kube_teardown import findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import NodeIndex

PREPARE, SOURCE, TOP_OWNERS, OWNERS, MACHINES, OWNERS_GOING, TOP_OWNERS_GOING, CLASSES, SECRETS, STAGES = range(10)
"""A system's findings have these stages, below STAGES. SOURCE is for whatever makes the top owners."""


@dataclass(frozen=True)
class Machine:
    obj: Object
    provider_id: str = ""
    node: Node | None = None
    """None if it has none, or if the Node of that name is another machine."""


class MachineSystem(ABC):
    """A system must say what its machines are and what a teardown removes. The rest has defaults."""

    in_workload: ClassVar[bool]
    """Whether its objects live in the workload cluster."""
    kind: ClassVar[Kind[Any]]
    """That of one machine."""

    def __init__(self, cluster: Cluster):
        """Must not connect to anything."""
        self.cluster = cluster
        self.remark: Callable[[str], None] = lambda _: None

    @property
    def api(self) -> Api:
        return self.cluster.workload if self.in_workload else self.cluster.management

    @property
    def namespace(self) -> str:
        """Empty where machines are cluster-scoped."""
        return ""

    @property
    def fenced(self) -> Iterable[Kind[Any]]:
        """The kinds in the workload cluster that must not be made again."""
        return ()

    @abstractmethod
    def machines(self, view: View) -> Iterable[Machine]:
        """This cluster's workers, and no others."""

    @abstractmethod
    def find(self, view: View) -> Iterable[Finding]:
        """All that a whole teardown removes, staged from the top owner down."""

    def find_one(self, view: View, machine: Machine) -> Iterable[Finding]:
        """What deletes one machine, whose Node is drained."""
        return [findings.delete(self.api, machine.obj, stage=MACHINES)]

    def traces(self, view: View, nodes: NodeIndex) -> Iterable[Finding]:
        """What the noted Nodes leave in the workload cluster. It goes after them."""
        return ()

    def running_nodes(self, view: View) -> Iterable[str]:
        """For a system outside the cluster: the names of the Nodes that its healthy machines say they are."""
        return ()

    def refuse_anothers(self, view: View) -> None:
        """One slip in `spec.machines` would select a neighbour's machines, and none of those is a Node here."""
        claimed = set(filter(None, self.running_nodes(view)))
        if claimed and (present := self.nodes(view).by_name) and claimed.isdisjoint(present):
            raise RefusedError(
                f"the machines that {self.cluster.record.obj} selects run the Nodes {', '.join(sorted(claimed)[:3])}, "
                "and the cluster has none of those, so they may be another cluster's; check spec.machines"
            )

    def guard(self) -> Notes:
        """For a whole teardown: refuses, or returns what the record must note."""
        return {}

    def notes(self) -> Notes:
        """What a later run must know of the last `find`."""
        return {}

    def owner(self, view: View, machine: Machine) -> str:
        """Who makes another in its place, if anyone does."""
        owners = (ref for ref in machine.obj.metadata.owner_references if ref.kind != "Cluster")
        return next((f"{ref.kind} {ref.name}" for ref in owners), "")

    def needs(self) -> Iterator[Need]:
        """For a whole teardown."""
        return self.needs_for_one()

    def needs_for_one(self) -> Iterator[Need]:
        yield Need(self.api, self.kind, f"{READ} get delete", self.namespace)

    def nodes(self, view: View) -> NodeIndex:
        cluster = self.cluster
        present = [] if cluster.options.workload_gone else view.list(cluster.workload, NODES)
        return NodeIndex(present, cluster.record.noted(notes.NODES))

    def owners(self, top: Sequence[Object], middle: Sequence[Object] = ()) -> Iterator[Finding]:
        """An owner holds up what it owns only until it is terminating: its finalizer may be waiting for just that."""
        for obj in top:
            yield findings.delete(self.api, obj, stage=TOP_OWNERS_GOING if obj.terminating else TOP_OWNERS)
        for obj in middle:
            yield findings.delete(self.api, obj, stage=OWNERS_GOING if obj.terminating else OWNERS)


def preparation(api: Api, obj: Object, verb: str, act: Callable[[], object]) -> Finding:
    """A write that must come before the first delete."""
    finding = findings.delete(api, obj, stage=PREPARE)
    finding.verb, finding.act = verb, act
    return finding
