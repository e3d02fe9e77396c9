"""The control plane goes last but for the credentials: a Cluster API Cluster, or a kind cluster."""

from collections.abc import Iterator
from contextlib import closing

from kube_teardown import findings, machines
from kube_teardown.clusters import cluster_api, kind, notes
from kube_teardown.clusters.cluster import identity
from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.machines import cluster_api_providers as providers
from kube_teardown.machines.cluster_api import MACHINES, members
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

    def depends_on(self, view: View) -> Iterator[Finding]:
        if self._type and self.cluster.uses_workload:
            nodes = machines.doomed_nodes(self.cluster, view)
            yield from (findings.wait(self.cluster.workload, node, "it goes with its cluster") for node in nodes)
        if self._type != "cluster-api" or not (cluster := cluster_api.current(self.record, view)):
            return
        refs = [cluster.spec.control_plane_ref, cluster.spec.infrastructure_ref]
        refs += (machine.spec.infrastructure_ref for machine in members(self.record, view))
        yield from providers.parts(self.cluster, cluster.namespace, refs, view)
        if hooks := providers.delete_hooks(self.cluster, cluster, view):
            late = f"its hook {', '.join(hooks)} would be asked only after the volumes and the workers are gone"
            finding = findings.wait(self.cluster.management, cluster, "")
            finding.veto, finding.remedy = (
                late,
                "If that hook neither vetoes nor needs them, run again with: --defer-vetoes",
            )
            if self.cluster.options.defer_vetoes:
                self.remark(f"{cluster}: {late}")
            else:
                yield finding

    def _cluster_api(self, view: View) -> Iterator[Finding]:
        api = self.cluster.management
        if cluster := cluster_api.current(self.record, view):
            yield self._sparing_load_balancers(findings.delete(api, cluster), cluster, view)
        for machine in members(self.record, view):
            stage = 0 if machine.terminating else 1
            yield providers.explained(findings.wait(api, machine, "it goes with its Cluster", stage))

    def _sparing_load_balancers(self, finding: Finding, cluster: cluster_api.ApiCluster, view: View) -> Finding:
        unseen = self.cluster.keeps("load-balancers") and self.cluster.options.workload_gone
        any_kept = unseen or self.record.noted(notes.KEPT_LOAD_BALANCERS)
        if any_kept and not cluster.terminating and (collector := providers.collector(self.cluster, cluster, view)):
            finding.veto, finding.remedy = collector.veto, collector.remedy
            self.remark("a kept load balancer stops Cluster API's AWS provider from deleting a VPC that it made")
        return finding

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
