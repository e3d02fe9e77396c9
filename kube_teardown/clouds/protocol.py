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
    all_nodes: frozenset[str] = frozenset()
    """`nodes` is a sample. With `delete_retained`, these are all of them, if the cluster has just been asked."""
    control_plane: frozenset[str] = frozenset()
    """The provider IDs of a control plane that is still needed."""
    machines: frozenset[str] = frozenset()
    """The provider IDs of the machines that `nodes` deletes."""
    nodes_stay: bool = False
    """Only Karpenter's instances are ours to end: the cluster goes on running, or `is_hosted`."""
    is_hosted: bool = False
    """The control plane's system ends the workers too."""
    host_is_gone: bool = False
    """That system has no such cluster, so a worker that lives is another cluster's, or was left behind."""
    is_unseen: bool = False
    """The run has not held the cloud's keep tags against the cluster's volumes."""
    keep_load_balancers: bool = False
    kept_load_balancers: frozenset[str] = frozenset()
    """Of each kept Service, Ingress and Gateway: its `namespace/name`, and each of its addresses."""
    more_kept_load_balancers: bool = False
    """Not all that is kept fitted into the record, so any other might be kept too."""
    bound_groups: frozenset[str] = frozenset()
    """What follows the last slash in the id of each target group that a user's binding named. `*` stands for any."""
    keep_volumes: bool = False
    doomed_disks: frozenset[str] = frozenset()
    """The handles of `Delete` volumes, as their drivers spell them: an id, or a path that ends with one."""
    kept_disks: frozenset[str] = frozenset()
    """The handles of kept volumes, and the names of volumes that kept claims are still waiting for."""
    more_kept_disks: bool = False
    """The same as `more_kept_load_balancers`."""
    released_disks: frozenset[str] = frozenset()
    """Those of `doomed_disks` whose volumes may have been let go by the user, and not by their driver."""
    retained_disks: frozenset[str] = frozenset()
    """Those of `kept_disks` that only `Retain` keeps, and that `delete_retained` may delete."""
    delete_retained: bool = False
    delete_orphan_disks: bool = False
    needs_keep_tags: bool = False
    """A later run may have only the tags to go by. So one that is denied is an error, if a deletion hangs on it."""
    proven_name: str | None = None
    """The cluster's name in the cloud, if an earlier look has proved it."""
    services: frozenset[str] = frozenset()
    """The addresses of the cluster's Services, if it has just been asked."""
    doomed_load_balancers: frozenset[str] = frozenset()
    """The same names and addresses as in `kept_load_balancers`, for those that are deleted."""
    nodes_were_just_read: bool = False
    """The marks hold every Node that is there now, so any other instance is a stranger."""
    controllers_at_work: bool = False
    """`load-balancers` is still to come, so that its controllers may yet delete what they made."""
    ending_with_control_plane: frozenset[str] = frozenset()
    """The provider IDs of the machines that end when `control-plane` deletes the control plane."""
    nodes_are_pending: bool = False
    """`nodes` is still to come, so this look is for a plan: `machines` and what is attached to them are yet to go."""
    doomed_claims: frozenset[str] = frozenset()
    """The UIDs of the claims that were deleted while their disks were being made. No volume may ever name those."""
    ending_system: str = ""
    """The system that `control-plane` will ask to delete the cluster, with what that system owns in the cloud."""
    ending_name: str = ""
    """Its name for the cluster, if it tags what it owns with one."""
    doomed_groups: frozenset[str] = frozenset()
    """The resource groups that the record's own controller deletes once the teardown lets go of the record."""
    marks: frozenset[str] = frozenset()
    """What the cloud's own `marks_of_cluster` and `marks_of_balancer` gave, the latter for kept objects too."""
    more_marks: bool = False
    """Not all of them fitted into the record, so the lack of one shows nothing."""
    balancers_are_unseen: bool = False
    """`load-balancers` has not noted what is kept together with the marks, and this run will not get to it."""
    cluster_uid: str = ""
    """The UID of the cluster's `kube-system`, if a run has seen it."""
    is_dead: bool = False
    """Only a name selects the cluster. Any sign of life is a refusal, and no instance is ended."""
    was_emptied: bool = False
    """With `is_dead`: a sign of life is no refusal, but then only what the control plane left is deleted."""
    control_plane_is_gone: bool = False
    """What the cloud's own Kubernetes service made for the cluster, and has not removed, is now ours to remove."""
    may_poll: bool = False
    """The look is one of a step's wait. If the last one was too, it may read only what that left outstanding."""


class Cloud(Protocol):
    """Errors are TeardownErrors: BlockedError for a denial, RefusedError for a guard."""

    def locate(self, evidence: Evidence) -> str | None:
        """Checks the account, and returns the cluster's network; None if nothing shows one. Only reads."""

    def find(self, evidence: Evidence) -> list[Finding]:
        """Takes a fresh inventory, with the checks of `locate`, or polls if it may. Only reads."""

    def proven_name(self) -> str | None:
        """The cluster's name, if the last look found it on something that is known to be the cluster's."""

    def identity(self) -> str:
        """Whom the cloud took us for at the last look, even one that was refused. Makes no call."""

    def place(self) -> str:
        """The account and the region of the last look. A saved plan stores these words. Makes no call."""

    def spared(self) -> Mapping[str, str]:
        """Why disks and load balancers of the last look must stay whatever the cluster says, by id or address.

        With `delete_retained`, that includes each disk that another cluster has tagged or attached.
        """

    def existing(self, names: Collection[str]) -> set[str]:
        """Which of these findings' names are there now."""

    def targets(self, group: str) -> list[str] | None:
        """The instance ids or IP addresses that a target group sends to, less those that are draining.

        Empty if the group is gone. None if it cannot be asked: that is denied, or it is in another region or account.
        """

    def doubt(self) -> str | None:
        """What the last look could not establish about where the cluster is, for the report's `not_checked`."""

    def not_permitted(self) -> list[str]:
        """For `not_checked`: the writes that the cloud did not allow, and what the last `find` could not place."""

    def describe(self) -> str:
        """One sentence on where the last `find` looked, and for which kinds."""
