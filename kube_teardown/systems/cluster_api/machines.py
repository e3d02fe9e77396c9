"""Cluster API's workers, in the Cluster's namespace of the management cluster. Never its control plane."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from kube_teardown import findings
from kube_teardown.errors import BadInputError, BlockedError
from kube_teardown.findings import Finding
from kube_teardown.kube import access
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Body
from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.objects import Kind, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.lazy import asked_once
from kube_teardown.machines import protocol
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem, preparation
from kube_teardown.systems.cluster_api import clusters, drain
from kube_teardown.systems.cluster_api.clusters import CLUSTERS, GROUP, ApiCluster
from kube_teardown.systems.cluster_api.members import DEPLOYMENTS, MACHINES, POOLS, SETS, Member, bound_pools, members
from kube_teardown.systems.cluster_api.providers import explained, hooks, parts
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes

CLUSTER_NAME, CLUSTER_NAMESPACE = f"{GROUP}/cluster-name", f"{GROUP}/cluster-namespace"
SKIP_WAITS = {
    drain.NO_DRAIN: "true",
    f"machine.{GROUP}/exclude-wait-for-node-volume-detach": "true",
}
REACTION_SECONDS = 5


class Machines(MachineSystem):
    in_workload = False
    kind = MACHINES
    groups = r".*cluster\.x-k8s\.io"

    def __init__(self, cluster: Cluster, remark: Callable[[str], None] = lambda _: None):
        super().__init__(cluster, remark)
        where = clusters.address(cluster)
        assert where
        self._namespace, self._name = where
        plane = cluster.spec.control_plane
        self._cluster_goes = plane is not None and plane.type == "cluster-api"

    @property
    def namespace(self) -> str:
        return self._namespace

    def needs(self) -> Iterator[Need]:
        for kind in (DEPLOYMENTS, POOLS, SETS, MACHINES):
            yield Need(self.api, kind, f"{READ} get delete", self.namespace)
        yield Need(self.api, MACHINES, "patch", self.namespace)
        yield Need(self.api, CLUSTERS, f"{READ} get patch", self.namespace, self._name)

    def guard(self) -> Notes:
        found = clusters.guard(self.cluster)
        if self._cluster_goes or not (plane := self.cluster.spec.control_plane):
            return found
        line = (
            f"Cluster API's Cluster {self._namespace}/{self._name} and its control plane are left alone: "
            f"the record's control plane is of type {plane.type}"
        )
        return notes.merged([found, {notes.NOT_CHECKED: [line]}])

    def machines(self, view: View) -> Iterator[Machine]:
        return _machines([*self._workers(view, MACHINES), *self._workers(view, POOLS)], self.nodes(view))

    def selection(self, view: View) -> Selection:
        nodes, where = self.nodes(view), (self.namespace, self._name)
        selected = self._all(view)
        alive: dict[str, Object] = {m.obj.uid: m.obj for m in selected if isinstance(m.obj, Member) and m.obj.is_alive}
        cluster = clusters.current(self.cluster, view)
        endpoint = cluster.spec.control_plane_endpoint if cluster else None
        if cluster and endpoint and endpoint.host and self._cluster_goes and not cluster.terminating:
            alive[cluster.uid] = cluster  # A hosted control plane has no Machines.
        is_linked = clusters.owner_of_kubeconfig(self.cluster.spec) == where
        with suppress(BadInputError, BlockedError):  # Under --workload-gone there may be no kubeconfig.
            if endpoint and not is_linked:
                server = urlsplit(self.cluster.server.url)
                is_linked = (server.hostname, server.port or 443) == (endpoint.host, endpoint.port) and not server.path
        claimed = (node.annotations for node in nodes.by_name.values() if CLUSTER_NAME in node.annotations)
        others = {(each.get(CLUSTER_NAMESPACE, ""), each[CLUSTER_NAME]) for each in claimed} - {where}
        elsewhere = f"the Cluster {'/'.join(min(others))}" if others else ""
        home = CLUSTERS.metadata_only, self._name, self.namespace
        return Selection(selected, [*alive.values()], home, is_linked, elsewhere)

    def find(self, view: View) -> Iterator[Finding]:
        api, cluster = self.api, clusters.current(self.cluster, view)
        pools = bound_pools(self.cluster, view)
        if pools and cluster and not cluster.terminating and not self._cluster_goes:
            finding = findings.wait(api, pools[0], "")
            finding.veto = "its provider lets the last pool go only with the Cluster, which this teardown leaves"
            finding.remedy = "To delete the Cluster too, give the record: controlPlane: {type: cluster-api}"
            yield finding
        if cluster and not cluster.terminating and (patch := _without_workers(cluster, keep_pools=bool(pools))):
            finding = findings.wait(api, cluster, "its topology would make the workers again", protocol.SOURCE)
            yield finding.patched("empty spec.topology.workers", patch)
        top = [*self._workers(view, DEPLOYMENTS), *self._workers(view, POOLS)]
        for finding in self.owners(top, self._workers(view, SETS)):
            yield explained(self._if_refused(view, finding, cluster))
        for machine in members(self.cluster, view) if not self._cluster_goes else ():
            if reason := machine.why_no_worker:
                yield findings.keep(api, machine, f"{reason}, and the Cluster stays")
        for machine in self._workers(view, MACHINES):
            if SKIP_WAITS.keys() <= machine.annotations.keys():
                yield from self.find_one(view, Machine(machine))
            else:  # With every node going, a disruption budget could never be met.
                yield explained(preparation(api, machine, "skip the drain", {"metadata": {"annotations": SKIP_WAITS}}))

    def depends_on(self, view: View) -> Iterator[Finding]:
        workers = self._workers(view, MACHINES)
        if held := sorted({hook for machine in workers for hook in hooks(machine)}):
            self.remark(
                f"Cluster API will wait until their owners take these hooks off the machines: {', '.join(held)}"
            )
        refs = (each.infrastructure for each in (*workers, *self._workers(view, POOLS)))
        return parts(self.cluster, self.namespace, refs, view)

    def find_one(self, view: View, machine: Machine) -> list[Finding]:
        return [explained(findings.delete(self.api, machine.obj, stage=protocol.MACHINES))]

    def depends_on_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        assert isinstance(machine.obj, Member)
        yield from self.find_one(view, machine)
        yield from parts(self.cluster, self.namespace, [machine.obj.infrastructure], view)

    def own_drain(self, view: View, machine: Machine) -> str:
        return drain.why_its_own(self.cluster, view, machine)

    def after_machines(self, view: View, nodes: list[Node], is_whole: bool) -> Iterator[Finding]:
        """Cluster API leaves a pool's Nodes, and a Machine's unless it sees a control plane."""
        cluster = clusters.current(self.cluster, view) if nodes else None
        if not nodes or (is_whole and cluster and cluster.terminating):
            return  # Their API server is going too.
        named = {each.node.uid for each in self._all(view) if each.node}
        staying = named - {each.node.uid for each in self.machines(view) if each.node}
        for node in (node for node in nodes if node.uid not in staying):
            is_left = node.uid not in named and not node.status.ready
            if is_left and self._may_delete_nodes:
                yield findings.delete(self.cluster.workload, node, "its machine is gone, and Cluster API has left it")
            elif is_left and is_whole and self.cluster.spec.control_plane:
                self.cluster.denied("the Nodes that Cluster API left, which go with the control plane", "delete nodes")
            elif is_left:
                finding = findings.wait(self.cluster.workload, node, "its machine is gone")
                finding.problem = "Cluster API has left it, and we are not allowed to delete nodes"
                finding.remedy = "Apply deploy/systems/cluster-api-workload.yaml and run again, or delete the Node."
                yield finding
            else:
                yield from super().after_machines(view, [node], is_whole)

    @asked_once
    def _may_delete_nodes(self) -> bool:
        """The first release's roles do not allow it."""
        return not access.missing([Need(self.cluster.workload, NODES, "delete")])

    def _if_refused(self, view: View, finding: Finding, cluster: ApiCluster | None) -> Finding:
        """Cluster API only logs that it could not delete a pool's infrastructure."""
        pool = finding.obj
        if not (cluster and isinstance(pool, Member) and pool.type is POOLS and pool.metadata.deletion_timestamp):
            return finding
        if (self.api.transport.now() - pool.metadata.deletion_timestamp).total_seconds() < REACTION_SECONDS:
            return finding
        for part in parts(self.cluster, self.namespace, [pool.infrastructure], view):
            if part.obj and not part.obj.terminating:
                finding.problem = f"Cluster API has not deleted its {part}: it is down, or that delete is refused"
                finding.remedy = f"To see if it is refused: {part.kubectl('delete', '--dry-run=server')}"
                if self._cluster_goes:
                    ending = self.api.command(cluster, "delete", "--wait=false")
                    finding.remedy += f"\nIf the pool may go only with its Cluster: {ending}"
        return finding

    def _all(self, view: View) -> list[Machine]:
        return list(_machines([*members(self.cluster, view), *members(self.cluster, view, POOLS)], self.nodes(view)))

    def _workers(self, view: View, kind: Kind[Member]) -> list[Member]:
        """Those that go before the Cluster."""
        found = [each for each in members(self.cluster, view, kind) if each.is_worker]
        are_bound = any(each.is_of_a_pool for each in found) and bound_pools(self.cluster, view)
        return [each for each in found if not (are_bound and each.is_of_a_pool)]


def _machines(found: Iterable[Member], nodes: NodeIndex) -> Iterator[Machine]:
    for member in found:
        if member.type is POOLS:  # With most providers, its instances have no Machines.
            yield from (Machine(member, each, nodes.of_machine("", each)) for each in member.spec.provider_ids)
        else:
            ref, provider_id = member.status.node_ref or Reference(), member.spec.provider_id or ""
            yield Machine(member, provider_id, nodes.of_machine(ref.name, provider_id, ref.uid))


def _without_workers(cluster: ApiCluster, keep_pools: bool) -> Body | None:
    """The patch that stops a topology from making workers again, if it needs one."""
    workers = cluster.spec.topology.workers if cluster.spec.topology else None
    if not workers or not (workers.machine_deployments or (workers.machine_pools and not keep_pools)):
        return None
    # Null rather than empty: v1beta2 rejects `workers: {}`.
    rest = {"machineDeployments": None} if keep_pools and workers.machine_pools else None
    return {"spec": {"topology": {"workers": rest}}}
