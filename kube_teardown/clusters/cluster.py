"""One cluster as a step sees it: its record, the run's choices, and the way to its API server."""

import shlex
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kube_teardown.clusters import notes
from kube_teardown.clusters.record import KEEPABLE_STEPS, Record
from kube_teardown.errors import BadInputError, BlockedError, LostError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NAMESPACES, SECRETS
from kube_teardown.kube.errors import AbsentError, ForbiddenError, UnreachableError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.transport import Server
from kube_teardown.options import Options
from kube_teardown.spec import KubeconfigRef

LOST = "If the cluster is lost for good, run again with --workload-gone: `cloud` then does the in-cluster steps' work."
LOST_WITHOUT_CLOUD = (
    "If the cluster is lost for good, run again with --workload-gone. That skips the in-cluster steps, and no cloud "
    "is named that could do their work: its load balancers and disks stay, for you to delete."
)


def identity(api: Api) -> Object:
    """The `kube-system` namespace, whose UID tells one cluster from another."""
    if namespace := api.get(NAMESPACES, "kube-system"):
        return namespace
    host = api.transport.host
    raise UnreachableError(f"{host} has no kube-system namespace: is it a Kubernetes API server?", host=host)


class Cluster:
    def __init__(self, record: Record[Any], options: Options):
        self.record, self.options = record, options
        self.management = record.api
        self.spec = record.spec
        """As it was when the run began: the guards have seen this one."""
        self.release_lease: Callable[[], None] = lambda: None
        """For a step that is about to delete the server that holds the run's Lease."""
        self._workload = record.api if record.in_workload else None
        self._lock = threading.Lock()
        self._uids = frozenset[str]()
        self._denied: dict[str, frozenset[str]] = defaultdict(frozenset)

    @contextmanager
    def if_permitted(self, check: str, verbs: str, kind: Kind[Any]) -> Iterator[None]:
        """For a check that an older release's roles do not allow. If it is denied, the report says so."""
        try:
            yield
        except ForbiddenError:
            self.denied(check, f"{verbs} {kind.resource}")

    def denied(self, check: str, permission: str) -> None:
        self._denied[check] |= {permission}

    @property
    def not_permitted(self) -> list[str]:
        """For `not_checked`."""
        return [f"{check}: not allowed to {'; '.join(sorted(verbs))}" for check, verbs in list(self._denied.items())]

    @property
    def server(self) -> Server:
        """Where the workload's kubeconfig leads. Nothing is sent there."""
        if self.record.in_workload:
            return self.record.api.transport.server
        ref = self._kubeconfig_ref
        return kubeconfig.server_in(self._kubeconfig(ref), f"the kubeconfig in Secret {ref}")

    def keeps(self, step: str) -> bool:
        chosen = {"volumes": self.options.keep_volumes, "load-balancers": self.options.keep_load_balancers}
        return chosen.get(step, False) or self.record.keeps(step)

    @property
    def kept_steps(self) -> set[str]:
        return set(filter(self.keeps, KEEPABLE_STEPS))

    @property
    def workload(self) -> Api:
        """Connects at the first use, and only ever to the cluster that the record has pinned."""
        with self._lock:
            if not self._workload:
                self._workload = self._connect()
            return self._workload

    @property
    def connected(self) -> Api | None:
        """The workload, if it has been contacted."""
        return self._workload

    @property
    def uses_workload(self) -> bool:
        """Whether this run has reason to contact the workload cluster."""
        return self.record.needs_workload and not self.options.workload_gone

    @property
    def uids(self) -> frozenset[str]:
        """The UID of its `kube-system`. Empty if no run has ever seen that."""
        if pinned := self.record.noted(notes.WORKLOAD_UID):
            return pinned
        if self.uses_workload and not self._uids:
            self._uids = frozenset([identity(self.workload).uid])
        return self._uids

    def lost(self, error: UnreachableError) -> BlockedError:
        """What to say when either server does not answer."""
        if error.status == 401 or not error.host:  # With no host, an exec plugin has failed.
            return BlockedError(str(error), "Renew the kubeconfig's credentials.", "Cluster", str(self.record.target))
        if error.host == self.management.transport.host:
            return BlockedError(str(error), "", "Cluster", str(self.record.target))
        if isinstance(error, AbsentError):
            return LostError(str(error), self._if_lost, "Cluster", str(self.record.target))
        remedy = "Fix the way to the cluster: its proxy, its certificate or its address. It may well be alive."
        return BlockedError(str(error), remedy, "Cluster", str(self.record.target))

    @property
    def _if_lost(self) -> str:
        return LOST if self.spec.cloud else LOST_WITHOUT_CLOUD

    def close(self) -> None:
        for api in filter(None, (self._workload, self.management)):
            api.transport.close()

    @property
    def _kubeconfig_ref(self) -> KubeconfigRef:
        if not (ref := self.spec.kubeconfig_secret_ref):
            raise BadInputError(f"{self.record.obj} has no spec.kubeconfigSecretRef")
        return ref

    def _connect(self) -> Api:
        ref = self._kubeconfig_ref
        origin = f"the kubeconfig in Secret {ref}"
        transport = kubeconfig.from_text(lambda: self._kubeconfig(ref), origin, self.options.allow_exec)
        template = shlex.quote(f'go-template={{{{index .data "{ref.key}" | base64decode}}}}')
        fetch = f"{self.management.kubectl} -n {ref.namespace} get secret {ref.name} -o {template}"
        api = Api(transport, self.management.brake, f"kubectl --kubeconfig <({fetch})")
        try:
            uid = identity(api).uid
        except UnreachableError as error:
            raise self.lost(error) from None
        if (pinned := self.record.noted(notes.WORKLOAD_UID)) and uid not in pinned:
            raise RefusedError(
                f"{origin} now leads to another cluster than the one that this teardown began on "
                f"(kube-system has the UID {uid}, not {min(pinned)})"
            )
        return api

    def _kubeconfig(self, ref: KubeconfigRef) -> str:
        if not (secret := self.management.get(SECRETS, ref.name, ref.namespace)):
            reason = "the cluster's kubeconfig is missing: there is no such Secret"
            raise LostError(reason, f"Restore the Secret. {self._if_lost}", "Secret", ref.name, ref.namespace)
        if ref.key not in secret.data:
            raise BadInputError(f"{secret} has no key {ref.key!r}; it has: {', '.join(secret.data) or 'none'}")
        return secret.decoded()[ref.key]
