"""What the `cloud` step asks of a cloud, and what it can tell it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from kube_teardown.findings import Finding


@dataclass(frozen=True)
class Evidence:
    """What the record noted while the cluster could still be asked."""

    network: str | None = None
    """What `locate` answered before the nodes went."""
    nodes: frozenset[str] = frozenset()
    """The provider IDs of the cluster's Nodes when the teardown began."""
    running: frozenset[str] = frozenset()
    """Those of `nodes` that are Ready at this moment, if the cluster has just been asked."""
    control_plane: frozenset[str] = frozenset()
    """The provider IDs of a control plane that is still needed."""
    machines: frozenset[str] = frozenset()
    """The provider IDs of the machines that `nodes` deletes."""
    nodes_stay: bool = False
    """The cluster goes on running, so that only Karpenter's instances are ours to end."""
    keep_load_balancers: bool = False
    kept_load_balancers: frozenset[str] = frozenset()
    """Of each kept Service, Ingress and Gateway: its `namespace/name`, and each of its addresses."""
    keep_volumes: bool = False
    doomed_disks: frozenset[str] = frozenset()
    """The handles of `Delete` volumes, such as `vol-0a1b` or `aws://eu-central-1a/vol-0a1b`."""
    kept_disks: frozenset[str] = frozenset()
    """Also the names of volumes that kept claims are still waiting for."""
    released_disks: frozenset[str] = frozenset()
    """Those of `doomed_disks` whose volumes may have been let go by the user, and not by their driver."""
    delete_orphan_disks: bool = False
    proven_name: str | None = None
    """The cluster's name in the cloud, if an earlier look has proved it."""
    services: frozenset[str] = frozenset()
    """The addresses of the cluster's Services, if it has just been asked."""
    doomed_load_balancers: frozenset[str] = frozenset()
    """As `kept_load_balancers`, of those that are deleted."""
    controllers_at_work: bool = False
    """`load-balancers` is still to come, so that its controllers may yet delete what they made."""
    control_plane_goes: bool = False


class Cloud(Protocol):
    """Errors are TeardownErrors: BlockedError for a denial, RefusedError for a guard."""

    def locate(self, evidence: Evidence) -> str | None:
        """Checks the account, and returns the cluster's network; None if nothing shows one. Only reads."""

    def find(self, evidence: Evidence) -> list[Finding]:
        """A fresh inventory, with the checks of `locate`. Only reads."""

    def proven_name(self) -> str | None:
        """The cluster's name, if the last look found it on something that is known to be the cluster's."""

    def spared(self) -> Mapping[str, str]:
        """Why disks and load balancers of the last look must stay whatever the cluster says, by id or address."""

    def existing(self, names: Collection[str]) -> set[str]:
        """Which of these findings' names are there now."""

    def doubt(self) -> str | None:
        """What the last look could not establish about where the cluster is, for the report's `not_checked`."""

    def describe(self) -> str:
        """One sentence on where the last `find` looked, and for which kinds."""
