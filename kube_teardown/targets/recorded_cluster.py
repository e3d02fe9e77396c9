"""A target whose record is a Kubernetes object: it has Leases, and reaches its workload through that record."""

import shlex
import threading
from collections.abc import Collection
from typing import Any

from kube_teardown.errors import BadInputError, LostError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import SECRETS
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.transport import Server
from kube_teardown.options import Options
from kube_teardown.spec import KubeconfigRef
from kube_teardown.targets import control_plane, notes
from kube_teardown.targets.cluster import Cluster, identity
from kube_teardown.targets.control_plane import WayIn
from kube_teardown.targets.lease_lock import LeaseLock
from kube_teardown.targets.stored_record import StoredRecord


class RecordedCluster(Cluster):
    def __init__(self, record: StoredRecord[Any], options: Options):
        api, lock = record.api, LeaseLock(record)
        workload = api if record.in_workload else None
        super().__init__(record.target, options, api.ctx, record=record, lock=lock, workload=workload, management=api)
        self._connecting = threading.Lock()

    @property
    def _has_way_in(self) -> bool:
        return True

    @property
    def workload(self) -> Api:
        """Connects at the first use, and only ever to the cluster that the record has pinned."""
        with self._connecting:
            if not self._workload:
                self._workload = self._connect()
            return self._workload

    @property
    def server(self) -> Server:
        if self.record.in_workload:
            return super().server
        way = self.way_in
        return (
            Server(next(iter(way.addresses()), "")) if way.addresses else kubeconfig.server_in(way.read(), way.origin)
        )

    @property
    def addresses(self) -> Collection[str]:
        advertised = self.way_in.addresses if self.spec.host else None
        return advertised() if advertised else super().addresses

    @property
    def way_in(self) -> WayIn:
        if host := control_plane.host(self):
            return host.way_in()
        if not (ref := self.spec.kubeconfig_secret_ref):
            if service := self.spec.service:
                return control_plane.class_of(service)(self).way_in()
            raise BadInputError(f"{self.record} has no spec.kubeconfigSecretRef")
        template = shlex.quote(f'go-template={{{{index .data "{ref.key}" | base64decode}}}}')
        fetch = f"{self.management.kubectl} -n {ref.namespace} get secret {ref.name} -o {template}"
        return WayIn(f"the kubeconfig in Secret {ref}", lambda: self._kubeconfig(ref), fetch)

    def _connect(self) -> Api:
        way = self.way_in
        transport = kubeconfig.from_text(way.read, way.origin, self.options.allow_exec, self.ctx)
        api = Api(transport, self.ctx, way.kubectl)
        try:
            uid = identity(api).uid
        except UnreachableError as error:
            raise self.lost(error) from None
        if (pinned := self.record.noted(notes.WORKLOAD_UID)) and uid not in pinned:
            raise RefusedError(
                f"{way.origin} now leads to another cluster than the one that this teardown began on "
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
