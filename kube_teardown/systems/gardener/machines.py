"""Gardener's machines, in the shoot's namespace of the management cluster."""

from collections.abc import Callable, Iterable, Iterator

from kube_teardown import findings
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube import eviction
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NAMESPACES, PODS, SECRET_NAMES
from kube_teardown.kube.errors import redacting
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View, field_is
from kube_teardown.machines import protocol
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem, preparation
from kube_teardown.machines.secrets import kept_secret, with_redacted_errors
from kube_teardown.systems.gardener.local_provider import LocalProvider
from kube_teardown.systems.gardener.machine_kinds import (
    CLASSES,
    DEPLOYMENTS,
    FINALIZER,
    MACHINES,
    SETS,
    WORKERS,
    MachineClass,
    Member,
    Operation,
)
from kube_teardown.targets import notes, signs
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Note, Notes

FORCE = {"force-deletion": "True"}
CLASS_SECRETS = "gardener.cloud/purpose=machineclass"
LEASE_PREFIX, LEASE_NAMESPACE = "gardener-node-agent-", "kube-system"
LEASE_NAMES = Kind("Lease", "coordination.k8s.io", "leases", Object)
SHARED_SECRETS = Note(notes.PREFIX + "shared-secrets", 2 * notes.KIB)
"""Only the classes say which Secrets are credentials, and they go first."""


class Machines(MachineSystem):
    in_workload = False
    kind = MACHINES
    groups = r".*machine\.sapcloud\.io"

    def __init__(self, cluster: Cluster, remark: Callable[[str], None] = lambda _: None):
        super().__init__(cluster, remark)
        self._shared: set[str] = set()
        self._local = LocalProvider(cluster, remark)

    @property
    def namespace(self) -> str:
        spec = self.cluster.spec.machines
        assert spec
        assert spec.namespace
        return spec.namespace

    def needs(self) -> Iterator[Need]:
        yield from self.needs_for_one()
        for kind in (DEPLOYMENTS, SETS, CLASSES, SECRET_NAMES):
            yield Need(self.api, kind, f"{READ} get delete", self.namespace)
        yield Need(self.api, MACHINES, "patch", self.namespace)
        yield Need(self.api, WORKERS, READ, self.namespace)

    def needs_for_one(self) -> Iterator[Need]:
        yield from super().needs_for_one()
        yield from (Need(self.api, kind, READ, self.namespace) for kind in (DEPLOYMENTS, SETS, CLASSES))
        with View() as view:
            if any(each.is_local for each in self._classes(view)):
                yield from self._local.needs(self.namespace)
        if self.cluster.has_workload:
            yield Need(self.cluster.workload, LEASE_NAMES, f"{READ} get delete", LEASE_NAMESPACE)

    def guard(self) -> Notes:
        left = [f"the Shoot of {self.namespace} and its infrastructure are Gardener's to delete"]
        if worker := self._departing(self.api.list(WORKERS, self.namespace)):
            self.remark(f"{worker} is being deleted, so the nodes may be gone before the load balancers and volumes")
            left.append(f"the machine classes and their Secrets are left to {worker} for as long as that exists")
        return {notes.NOT_CHECKED: left}

    def to_note(self) -> Notes:
        return {SHARED_SECRETS: self._shared}

    def machines(self, view: View) -> Iterator[Machine]:
        nodes = self.nodes(view)
        for machine in view.list(self.api, MACHINES, self.namespace):
            provider_id = machine.spec.provider_id
            yield Machine(machine, provider_id, nodes.of_machine(machine.labels.get("node", ""), provider_id))

    def selection(self, view: View) -> Selection:
        selected = list(self.machines(view))
        alive = [m.obj for m in selected if isinstance(m.obj, Member) and m.obj.is_alive]
        return Selection(selected, alive, (NAMESPACES, self.namespace, ""))

    def owner(self, view: View, machine: Machine) -> str:
        sets, deployments = (view.list(self.api, kind, self.namespace) for kind in (SETS, DEPLOYMENTS))
        machine_set = _owner_among(machine.obj, sets) if machine.obj.metadata.owner_references else None
        top = _owner_among(machine_set or machine.obj, deployments) or machine_set
        return str(top) if top and not top.terminating else ""

    def find(self, view: View) -> Iterator[Finding]:
        api, namespace = self.api, self.namespace
        worker = self._departing(view.list(api, WORKERS, namespace))
        yield from self.owners(view.list(api, DEPLOYMENTS, namespace), view.list(api, SETS, namespace))
        for machine in self.machines(view):
            if FORCE.items() <= machine.obj.labels.items():
                yield from self.find_one(view, machine)
                yield from self._holding_the_drain(view, machine)
            else:  # With every node going, a disruption budget could never be met.
                yield preparation(api, machine.obj, "skip the drain", {"metadata": {"labels": FORCE}})
        classes = self._classes(view)
        credentials = filter(None, (each.credentials_secret_ref for each in classes))
        self._shared |= {ref.name for ref in credentials if ref.namespace in ("", namespace)}
        if not worker:  # Its controller makes the classes again, and needs them until its own end.
            yield from (with_redacted_errors(findings.delete(api, each, stage=protocol.CLASSES)) for each in classes)
            yield from map(self._secret, view.list(api, SECRET_NAMES, namespace, CLASS_SECRETS))

    def find_one(self, view: View, machine: Machine) -> Iterable[Finding]:
        obj = machine.obj
        assert isinstance(obj, Member)
        finding = findings.delete(self.api, obj, stage=protocol.MACHINES)
        machine_class = next((each for each in self._classes(view) if each.name == obj.spec.machine_class.name), None)
        if obj.terminating and FINALIZER in obj.finalizers:
            finding.problem, finding.remedy = self._problem(view, obj, machine_class)
        if machine_class and machine_class.is_local:
            return self._local.find(view, machine, machine_class, finding)
        return [finding]

    def traces(self, view: View, nodes: NodeIndex) -> Iterator[Finding]:
        workload = self.cluster.workload
        for lease in view.list(workload, LEASE_NAMES, LEASE_NAMESPACE, where=_is_an_agents):
            name = lease.name.removeprefix(LEASE_PREFIX)
            if name in nodes.noted and (name not in nodes.by_name or nodes.is_noted(nodes.by_name[name])):
                yield findings.delete(workload, lease, "it is its node agent's")

    def _departing(self, workers: list[Object]) -> Object | None:
        """Refuses beside a Worker, but returns one that is terminating: its machines are going anyway."""
        for worker in workers:
            if not worker.terminating:
                raise RefusedError(
                    f"{worker} exists, so these machines are Gardener's to delete, with their Shoot. Do not delete the "
                    "Worker: that ends every node before the load balancers and volumes are gone. To clean inside "
                    "first and then delete the Shoot, use the target gardener/NAMESPACE/NAME in the garden cluster, "
                    "or a record there with `controlPlane: {type: gardener, namespace: NAMESPACE}`"
                )
        return next(iter(workers), None)

    def _holding_the_drain(self, view: View, machine: Machine) -> Iterator[Finding]:
        """A drain that began before the label `force-deletion` was set does not see it, and may last for two hours."""
        obj, node = machine.obj, machine.node
        assert isinstance(obj, Member)
        if not (obj.terminating and obj.status.last_operation.is_at_drain and node and node.spec.unschedulable):
            return
        workload = self.cluster.workload
        for pod in view.list(workload, PODS, fields=field_is("spec.nodeName", node.name)):
            is_evicted = not pod.terminating and not eviction.why_it_stays(pod)
            if is_evicted and (budgets := eviction.blocking(view.list(workload, eviction.BUDGETS), pod)):
                yield findings.delete(workload, pod, f"{budgets[0]} would hold its node", protocol.MACHINES)

    def _problem(self, view: View, machine: Member, machine_class: MachineClass | None) -> tuple[str, str]:
        """Why a terminating Machine does not go, and the remedy. Both are empty if nothing says so."""
        if not machine_class:
            missing = f"its MachineClass {machine.spec.machine_class.name} is missing, so Gardener cannot delete it"
            return missing, "Create that class again; the machine controller manager looks for it every 10 minutes."
        if not (failure := self._failure(view, machine)):
            return "", ""
        said = " ".join(failure.description.split())
        remedy = "Fix that cause; the machine controller manager tries again within 10 minutes."
        if not failure.is_past_instance:
            return f"Gardener failed to delete it: {said}", remedy
        if not self.cluster.has_workload:
            machines = view.list(self.api, MACHINES, self.namespace)
            remedy = (
                f"With the cluster gone it never will. Run again with: --remove-finalizer {FINALIZER}"
                if all(each.status.last_operation.is_past_instance for each in machines)
                else "Wait until that is so for every Machine. --remove-finalizer would leave the others' instances."
            )
        return f"its instance is gone, but Gardener failed to delete its Node: {said}", remedy

    def _failure(self, view: View, machine: Member) -> Operation | None:
        """`failedMachines` also remembers failures to create, and machines that have gone since."""
        owners = view.list(self.api, DEPLOYMENTS, self.namespace)
        listed = (f.last_operation for o in owners for f in o.status.failed_machines or () if f.name == machine.name)
        return next((each for each in (machine.status.last_operation, *listed) if each.failed_to_delete), None)

    def _classes(self, view: View) -> list[MachineClass]:
        with redacting(CLASSES.resource):
            return view.list(self.api, CLASSES, self.namespace)

    def _secret(self, secret: Object) -> Finding:
        record = self.cluster.record
        shared = self._shared | record.noted(SHARED_SECRETS)
        if {secret.name, notes.OVERFLOW} & shared or f"{secret.namespace}/{secret.name}" in record.secrets():
            return kept_secret(self.cluster, secret, "it holds credentials, which others may share")
        if sign := signs.keep_sign(secret):
            return kept_secret(self.cluster, secret, f"it has {sign}")
        return with_redacted_errors(findings.delete(self.api, secret, stage=protocol.SECRETS))


def _owner_among(obj: Object, candidates: Iterable[Member]) -> Member | None:
    """The object's owner, by its references. One that has none is matched by its label `name`."""
    references = {(ref.kind, ref.name) for ref in obj.metadata.owner_references}
    references = references or {(DEPLOYMENTS.name, obj.labels.get("name", ""))}
    return next((each for each in candidates if (each.type.name, each.name) in references), None)


def _is_an_agents(lease: Object) -> bool:
    return lease.name.startswith(LEASE_PREFIX)
