"""Cluster API's control plane, which goes when its Cluster object is deleted."""

from collections.abc import Callable, Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.view import View
from kube_teardown.spec import ClusterSpec
from kube_teardown.systems.cluster_api import clusters, providers
from kube_teardown.systems.cluster_api.clusters import CLUSTERS, ApiCluster
from kube_teardown.systems.cluster_api.members import DEPLOYMENTS, MACHINES, POOLS, SETS, Member, bound_pools, members
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.control_plane import ControlPlane
from kube_teardown.targets.notes import Notes


class ControlPlanes(ControlPlane):
    def __init__(
        self,
        cluster: Cluster,
        remark: Callable[[str], None] = lambda _: None,
        kept: Callable[[], list[Finding]] = list,
    ):
        super().__init__(cluster, remark, kept)
        # The clouds that go by marks give each Node a route, and no controller outlives the control plane's Nodes.
        self.polls = self.leaves_remains = bool(cluster.spec.cloud and not cluster.spec.cloud.cluster_names)

    @classmethod
    def check_spec(cls, spec: ClusterSpec, name: str, origin: str) -> None:
        clusters.address_in(spec, name, origin)

    def needs(self) -> Iterator[Need]:
        if where := clusters.address(self.cluster):
            yield Need(self.cluster.management, CLUSTERS, f"{READ} get delete", *where)
            yield Need(self.cluster.management, MACHINES, READ, where[0])

    def guard(self) -> Notes:
        return clusters.guard(self.cluster)

    def find(self, view: View) -> Iterator[Finding]:
        api = self.cluster.management
        if obj := clusters.current(self.cluster, view):
            yield self._sparing_load_balancers(findings.delete(api, obj), obj, view)
        for member in (*members(self.cluster, view), *self._bound_pools(view)):
            stage = 0 if member.terminating else 1
            yield providers.explained(findings.wait(api, member, "it goes with its Cluster", stage))

    def depends_on(self, view: View) -> Iterator[Finding]:
        if not (obj := clusters.current(self.cluster, view)):
            return
        owners: list[Member] = []
        for kind in (DEPLOYMENTS, SETS, POOLS):
            with self.cluster.if_permitted("pauses and protections on the machines' owners", "list", kind):
                owners += members(self.cluster, view, kind)
        for owner in owners:
            yield providers.explained(findings.wait(self.cluster.management, owner, "it goes with its Cluster"))
        pools = (owner for owner in owners if owner.type is POOLS)
        refs = [obj.spec.control_plane_ref, obj.spec.infrastructure_ref]
        refs += (each.infrastructure for each in (*members(self.cluster, view), *pools))
        yield from providers.parts(self.cluster, obj.namespace, refs, view)
        if hooks := providers.delete_hooks(self.cluster, obj, view):
            late = f"its hook {', '.join(hooks)} would be asked only after the volumes and the workers are gone"
            if self.cluster.options.defer_vetoes:
                self.remark(f"{obj}: {late}")
            else:
                finding = findings.wait(self.cluster.management, obj, "")
                finding.veto = late
                finding.remedy = "If that hook neither vetoes nor needs them, run again with: --defer-vetoes"
                yield finding

    def _sparing_load_balancers(self, finding: Finding, obj: ApiCluster, view: View) -> Finding:
        unseen = self.cluster.keeps("load-balancers") and not self.cluster.has_workload
        any_kept = unseen or self.cluster.record.noted(notes.KEPT_LOAD_BALANCERS)
        if any_kept and not obj.terminating and (collector := providers.collector(self.cluster, obj, view)):
            finding.veto, finding.remedy = collector.veto, collector.remedy
            self.remark("a kept load balancer stops Cluster API's AWS provider from deleting a VPC that it made")
        return finding

    def name_in_tags(self) -> str:
        return where[1] if (where := clusters.address(self.cluster)) else ""

    def instances(self, view: View) -> Iterator[str]:
        yield from (each.spec.provider_id or each.name for each in members(self.cluster, view) if not each.is_worker)
        yield from (each for pool in self._bound_pools(view) for each in pool.spec.provider_ids)

    def ending_instances(self, view: View) -> Iterator[str]:
        yield from filter(None, (each.spec.provider_id for each in members(self.cluster, view)))
        with self.cluster.if_permitted("the pools that go with the Cluster", "list", POOLS):
            yield from (each for pool in members(self.cluster, view, POOLS) for each in pool.spec.provider_ids)

    def _bound_pools(self, view: View) -> list[Member]:
        with self.cluster.if_permitted("the pools that go with the Cluster", "list", POOLS):
            return bound_pools(self.cluster, view)
        return []

    def guard_machines(self, view: View) -> Notes:
        return clusters.pin(self.cluster, clusters.current(self.cluster, view))

    def needs_for_machines(self) -> Iterator[Need]:
        if where := clusters.address(self.cluster):
            yield Need(self.cluster.management, CLUSTERS, READ, *where)
