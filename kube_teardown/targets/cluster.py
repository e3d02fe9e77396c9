"""What opening a target gives, and what every step works on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from kube_teardown.errors import BadInputError, BlockedError, LostError, NoAnswerError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NAMESPACES
from kube_teardown.kube.errors import AbsentError, CutOffError, ForbiddenError, UnreachableError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.transport import Server
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.tables import order
from kube_teardown.targets import notes
from kube_teardown.targets.lock import Lock
from kube_teardown.targets.record import Record
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target

LOST = "If the cluster is lost for good, run again with --workload-gone: `cloud` then does the in-cluster steps' work."
LOST_WITHOUT_CLOUD = (
    "If the cluster is lost for good, run again with --workload-gone. That skips the in-cluster steps, and no cloud "
    "is named that could do their work: its load balancers and disks stay, for you to delete."
)
LOST_WITH_HOST = (
    "If the cluster is lost for good, run again with --workload-gone. That skips the in-cluster steps, and {} then "
    "deletes its load balancers, and its claims with their disks, unseen and whatever signs they have."
)


def identity(api: Api) -> Object:
    """The `kube-system` namespace, whose UID tells one cluster from another."""
    if namespace := api.get(NAMESPACES, "kube-system"):
        return namespace
    host = api.transport.host
    raise UnreachableError(f"{host} has no kube-system namespace: is it a Kubernetes API server?", host=host)


class Cluster:
    """A target's identity and spec, and where it has them its record, lock, workload and management cluster."""

    is_dead = False
    """Whether only a name selects it, and the cloud must show that nothing of that name lives."""
    was_emptied = False
    """Whether a run whose record has gone is known to have finished `cloud` on it."""
    needs_keep_tags = False
    """Whether a later run may have only the cloud's tags to say what was kept, so that they must be written."""
    cloud_identity = ""
    """Whom its cloud takes us for, once a step has asked."""

    def __init__(
        self,
        target: Target,
        options: Options,
        ctx: RunContext,
        spec: ClusterSpec | None = None,
        *,
        record: Record | None = None,
        lock: Lock | None = None,
        workload: Api | None = None,
        management: Api | None = None,
    ):
        self.target, self.options, self.ctx = target, options, ctx
        self.record, self.lock = record or Record(str(target)), lock or Lock()
        self._spec, self._workload, self._management = spec, workload, management
        self.once_locked: Callable[[], None] = lambda: None
        """A guard that runs when the run has its Leases, and has written nothing else."""
        self._uids = frozenset[str]()
        self._denied: dict[str, frozenset[str]] = defaultdict(frozenset)

    @property
    def spec(self) -> ClusterSpec:
        """The spec as this run first read it, which is the one that the guards have seen."""
        if self._spec is None:
            self._spec = self.stored.spec if self.stored else ClusterSpec()
        return self._spec

    @property
    def stored(self) -> StoredRecord[Any] | None:
        """The record, if it is a Kubernetes object."""
        return self.record if isinstance(self.record, StoredRecord) else None

    @property
    def uid(self) -> str | None:
        """What tells this cluster from a later one with the same name. None if nothing does."""
        return self.stored.subject.uid if self.stored else None

    def answers_to(self, cloud: CloudSpec) -> bool:
        """Whether the cloud that the options name is its own. Where the target names it, they only add to that."""
        if self.target.region and self.spec.cloud:
            return self.spec.cloud.may_be(cloud)
        return cloud == self.spec.cloud

    @property
    def management(self) -> Api:
        """The cluster that holds the record, the Secrets, and the machines of some systems."""
        if not self._management:
            raise BadInputError(f"{self.target} has no management cluster")
        return self._management

    @property
    def has_management(self) -> bool:
        return self._management is not None

    def is_management(self, host: str) -> bool:
        return self._management is not None and host == self._management.transport.host

    def is_its_own_management(self, uid: str) -> bool:
        """Whether the workload, whose `kube-system` has this UID, is the management cluster."""
        if self.stored and self.stored.is_tenants:
            return self.workload.reread(self.stored.obj) is not None
        return uid == identity(self.management).uid

    @property
    def workload(self) -> Api:
        """The cluster that is torn down."""
        if not self._workload:
            raise BadInputError(f"{self.target} has no workload cluster")
        return self._workload

    @property
    def connected(self) -> Api | None:
        """The workload, if it has been contacted."""
        return self._workload

    @property
    def server(self) -> Server:
        """The workload's address and certificate authority. Nothing is sent there."""
        return self.workload.transport.server

    @property
    def addresses(self) -> Collection[str]:
        """Every URL that is known to be the workload's."""
        return [self.server.url]

    @property
    def why_no_workload(self) -> str:
        """Why this run cannot look inside the cluster. Empty if it can."""
        if self.options.workload_gone:
            return "because of --workload-gone"
        return "" if self._has_way_in else "because this target has no workload cluster"

    @property
    def _has_way_in(self) -> bool:
        return self._workload is not None

    @property
    def has_workload(self) -> bool:
        return not self.why_no_workload

    @property
    def uses_workload(self) -> bool:
        """Whether this run has reason to contact the workload cluster."""
        return self.has_workload and self.record.needs_workload

    @property
    def loses_workload(self) -> bool:
        """Whether the workload's API server may go once the nodes have."""
        return self.deletes_control_plane or self.record.takes_control_plane

    @property
    def keeps_control_plane(self) -> bool:
        return self.options.keep_control_plane or bool(self.record.noted(notes.KEPT_CONTROL_PLANE))

    @property
    def deletes_control_plane(self) -> bool:
        return self.spec.control_plane is not None and not self.keeps_control_plane

    @property
    def nodes_stay(self) -> bool:
        """Whether `cloud` may end no instances but Karpenter's."""
        is_beyond_us = bool(self.spec.host) or (self.record.in_workload and not self.spec.service)
        return is_beyond_us or self.keeps_control_plane

    @property
    def is_only_emptied(self) -> bool:
        """Whether the cluster goes on running after its teardown."""
        return self.record.in_workload and not self.deletes_control_plane

    @property
    def uids(self) -> frozenset[str]:
        """The UID of its `kube-system`. Empty if no run has ever seen that."""
        if pinned := self.record.noted(notes.WORKLOAD_UID):
            return pinned
        if self.uses_workload and not self._uids:
            self._uids = frozenset([identity(self.workload).uid])
        return self._uids

    def keeps(self, step: str) -> bool:
        return self.options.keeps(step) or self.record.keeps(step)

    @property
    def kept_steps(self) -> set[str]:
        return set(filter(self.keeps, order.keepable()))

    @property
    def deletes_retained(self) -> bool:
        return self.options.delete_retained or self.spec.delete_retained

    @property
    def deletes_external_resources(self) -> bool:
        is_stored = notes.EXTERNAL in self.record.noted(notes.OPT_INS)
        return is_stored or self.options.delete_external_resources or self.spec.delete_external_resources

    @contextmanager
    def if_permitted(self, check: str, verbs: str, kind: Kind[Any]) -> Iterator[None]:
        """Runs a check that an older release's roles may not allow. If it is denied, the report says so."""
        try:
            yield
        except ForbiddenError:
            self.denied(check, f"{verbs} {kind.resource}")

    def denied(self, check: str, permission: str) -> None:
        self._denied[check] |= {permission}

    @property
    def not_permitted(self) -> list[str]:
        """The checks that were denied, as lines for `not_checked`."""
        return [f"{check}: not allowed to {'; '.join(sorted(verbs))}" for check, verbs in list(self._denied.items())]

    def lost(self, error: UnreachableError) -> BlockedError:
        """The blocker for a server that does not answer, with the way out if there is one."""
        return self._lost(error).because("timeout" if isinstance(error, CutOffError) else "unreachable")

    def _lost(self, error: UnreachableError) -> BlockedError:
        if isinstance(error, CutOffError):
            return BlockedError(str(error), NoAnswerError.REMEDY, "Cluster", str(self.target))
        if error.status == 401 or not error.host:  # With no host, an exec plugin has failed.
            return BlockedError(str(error), "Renew the kubeconfig's credentials.", "Cluster", str(self.target))
        if self.is_management(error.host):
            return BlockedError(str(error), "", "Cluster", str(self.target))
        if isinstance(error, AbsentError):
            return LostError(str(error), self._if_lost, "Cluster", str(self.target))
        remedy = "Fix the way to the cluster: its proxy, its certificate or its address. It may well be alive."
        return BlockedError(str(error), remedy, "Cluster", str(self.target))

    @property
    def _if_lost(self) -> str:
        if host := self.spec.host:
            return LOST_WITH_HOST.format(host.capitalize())
        return LOST if self.spec.cloud else LOST_WITHOUT_CLOUD

    def close(self) -> None:
        for api in filter(None, (self._workload, self._management)):
            api.transport.close()
