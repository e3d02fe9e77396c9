"""The control plane goes last but for the credentials: a Cluster API Cluster, or a kind cluster."""

from collections.abc import Iterator
from contextlib import closing

from kube_teardown import findings
from kube_teardown.clusters import cluster_api, kind, notes
from kube_teardown.clusters.cluster import identity
from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.machines.cluster_api import MACHINES
from kube_teardown.tasks.step import Step


class ControlPlane(Step):
    name = "control-plane"

    @property
    def _type(self) -> str:
        spec = self.cluster.spec.control_plane
        return spec.type if spec else ""

    def needs(self) -> Iterator[Need]:
        if self._type == "cluster-api" and (where := cluster_api.address(self.record)):
            yield Need(self.cluster.management, cluster_api.CLUSTERS, f"{READ} get delete", *where)
            yield Need(self.cluster.management, MACHINES, READ, where[0])

    def guard(self) -> Notes:
        if self._type == "cluster-api":
            return cluster_api.guard(self.record)
        if self._type == "kind" and not self.record.in_workload:
            return self._guard_kind()
        return {}

    def find(self, view: View) -> Iterator[Finding]:
        if self._type == "cluster-api":
            yield from self._cluster_api(view)
        elif self._type == "kind" and self._kind_name in kind.clusters():
            yield Finding("KindCluster", self._kind_name, "delete", act=self._delete_kind)

    def _cluster_api(self, view: View) -> Iterator[Finding]:
        api, where = self.cluster.management, cluster_api.address(self.record)
        assert where
        if cluster := cluster_api.current(self.record, view):
            yield findings.delete(api, cluster)
        for machine in view.list(api, MACHINES, where[0]):
            if machine.spec.cluster_name == where[1]:
                yield findings.wait(api, machine, "it goes with its Cluster", stage=0 if machine.terminating else 1)

    @property
    def _kind_name(self) -> str:
        return self.record.target.name

    def _guard_kind(self) -> Notes:
        """A ManagedCluster may be torn down from any machine, and kind knows only the clusters of this one."""
        if self._kind_name in kind.clusters():
            self._refuse_another_kind_cluster()
            return {}
        absent = f"`kind get clusters` does not list {self._kind_name} on this machine"
        if self._workload_uid():
            raise RefusedError(f"{absent}, yet the cluster answers; run this where it was made")
        return {notes.NOT_CHECKED: [f"the control plane: {absent}"]}

    def _workload_uid(self) -> str:
        """Empty if the cluster does not answer."""
        try:
            return "" if self.cluster.options.workload_gone else identity(self.cluster.workload).uid
        except (BlockedError, UnreachableError):
            return ""

    def _refuse_another_kind_cluster(self) -> None:
        api = kind.connect(self._kind_name, self.cluster.management.brake)
        try:
            with closing(api.transport):
                uid = identity(api).uid
        except UnreachableError:
            if self.cluster.options.workload_gone:
                return
            raise
        if uid not in (self.record.noted(notes.WORKLOAD_UID) or {self._workload_uid()}):
            raise RefusedError(f"kind's cluster {self._kind_name} is not that of {self.record.obj}, and is left alone")

    def _delete_kind(self) -> None:
        if isinstance(self.record, kind.KindRecord):
            # Both live on the server that is about to go.
            self.record.leave()
            self.cluster.release_lease()
            self.cluster.management.brake.check()
        else:
            self._refuse_another_kind_cluster()
            self.cluster.management.brake.before_write()
        kind.delete(self._kind_name, self.cluster.options.kubeconfig)
