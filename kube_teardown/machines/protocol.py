"""What the `nodes` step asks of a machine system."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from kube_teardown.findings import Finding
from kube_teardown.kube.access import Need
from kube_teardown.kube.core import Node
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View

STAGES = 10
"""A system's findings have stages below this."""


@dataclass(frozen=True)
class Machine:
    obj: Object
    provider_id: str = ""
    node: Node | None = None
    """None if it has none, or if the Node of that name is another machine."""


class MachineSystem(Protocol):
    in_workload: ClassVar[bool]
    """Whether its objects live in the workload cluster."""
    fenced: ClassVar[tuple[Kind[Any], ...]]
    """The kinds in the workload cluster that must not be made again."""

    def needs(self) -> Iterable[Need]: ...

    def machines(self, view: View) -> Iterable[Machine]: ...

    def find(self, view: View) -> Iterable[Finding]:
        """All that a whole teardown removes, staged from the top owner down."""
