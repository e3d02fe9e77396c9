"""What the `cloud` step asks of a cloud, and what it can tell it."""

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
    delete_orphan_disks: bool = False


class Cloud(Protocol):
    """Errors are TeardownErrors: BlockedError for a denial, RefusedError for a guard."""

    def locate(self, evidence: Evidence) -> str | None:
        """Checks the account, and returns the cluster's network; None if nothing shows one. Only reads."""

    def find(self, evidence: Evidence) -> list[Finding]:
        """A fresh inventory, with the checks of `locate`. Only reads."""

    def doubt(self) -> str | None:
        """What the last look could not establish about where the cluster is, for the report's `not_checked`."""

    def describe(self) -> str:
        """One sentence on where the last `find` looked, and for which kinds."""
