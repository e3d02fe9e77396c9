"""What the `nodes` step and `delete-machine` ask of a machine system."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import NODES, Node, Pod
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import Machine as Machine
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.proof import Selection, prove
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes

PREPARE, SOURCE, TOP_OWNERS, OWNERS, MACHINES, OWNERS_GOING, TOP_OWNERS_GOING, CLASSES, SECRETS, STAGES = range(10)
"""A system's findings have these stages, below STAGES. SOURCE is for whatever makes the top owners."""


class MachineSystem(ABC):
    """A system that makes machines. It must give `machines` and `find`; the rest has defaults."""

    in_workload: ClassVar[bool]
    """Whether its objects live in the workload cluster."""
    kind: ClassVar[Kind[Any]]
    """That of one machine."""

    groups: ClassVar[str] = "(?!)"
    """A pattern for the API groups of its objects. What these own goes with the machines."""
    is_add_on: ClassVar[bool] = False
    """Whether any cluster may have it beside another system, so that it is looked for without being named."""

    def __init__(self, cluster: Cluster, remark: Callable[[str], None] = lambda _: None):
        """Must not connect to anything."""
        self.cluster, self.remark = cluster, remark

    @property
    def api(self) -> Api:
        return self.cluster.workload if self.in_workload else self.cluster.management

    @property
    def namespace(self) -> str:
        """The namespace of its machines. Empty where they are cluster-scoped."""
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

    def depends_on(self, view: View) -> Iterable[Finding]:
        """What goes with the machines, and whose pause or protection would stop them."""
        return ()

    def find_one(self, view: View, machine: Machine) -> Iterable[Finding]:
        """What deletes one machine, whose Node is drained."""
        return [findings.delete(self.api, machine.obj, stage=MACHINES)]

    def depends_on_one(self, view: View, machine: Machine) -> Iterable[Finding]:
        """As `depends_on`, for `delete-machine`."""
        return ()

    def own_drain(self, view: View, machine: Machine) -> str:
        """Why `delete-machine` must leave the drain to the system's controller. Refuses if that would not do either."""
        return ""

    def holding(self, pod: Pod) -> Finding | None:
        """What `delete-machine` waits for in place of evicting the pod, if the pod bears the system's sign for that."""
        return None

    def after_machines(self, view: View, nodes: list[Node], is_whole: bool) -> Iterable[Finding]:
        """What becomes of these Nodes once their machines are gone. `is_whole` is false in `delete-machine`."""
        return [findings.wait(self.cluster.workload, node, "it goes with its machine") for node in nodes]

    def traces(self, view: View, nodes: NodeIndex) -> Iterable[Finding]:
        """What the noted Nodes leave in the workload cluster. It goes after them."""
        return ()

    def selection(self, view: View) -> Selection | None:
        """What `spec.machines` selects, and what could show that it is ours. None for a system inside the cluster."""
        return None

    def prove_ownership(self, view: View) -> Notes:
        """Refuses unless the selected machines are this cluster's. Returns the proof, for the record."""
        selection = self.selection(view)
        return prove(self.cluster, selection, self.nodes(view)) if selection else {}

    def guard(self) -> Notes:
        """Refuses a whole teardown, or returns what the record must note."""
        return {}

    def to_note(self) -> Notes:
        """What a later run must know of the last `find`."""
        return {}

    def owner(self, view: View, machine: Machine) -> str:
        """Who makes another in its place, if anyone does."""
        owners = (ref for ref in machine.obj.metadata.owner_references if ref.kind != "Cluster")
        return next((f"{ref.kind} {ref.name}" for ref in owners), "")

    def needs(self) -> Iterator[Need]:
        """The permissions for a whole teardown."""
        return self.needs_for_one()

    def needs_for_one(self) -> Iterator[Need]:
        yield Need(self.api, self.kind, f"{READ} get delete", self.namespace)

    def nodes(self, view: View) -> NodeIndex:
        cluster = self.cluster
        present = view.list(cluster.workload, NODES) if cluster.has_workload else []
        return NodeIndex(present, cluster.record.noted(notes.NODES))

    def owners(self, top: Sequence[Object], middle: Sequence[Object] = ()) -> Iterator[Finding]:
        """Findings for the machines' owners. One that is terminating comes after them, since it may wait for them."""
        for obj in top:
            yield findings.delete(self.api, obj, stage=TOP_OWNERS_GOING if obj.terminating else TOP_OWNERS)
        for obj in middle:
            yield findings.delete(self.api, obj, stage=OWNERS_GOING if obj.terminating else OWNERS)


def preparation(api: Api, obj: Object, verb: str, patch: Body) -> Finding:
    """A write that must come before the first delete."""
    return findings.delete(api, obj, stage=PREPARE).patched(verb, patch)
