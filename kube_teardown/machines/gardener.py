"""Gardener's machines, in the shoot's namespace of the management cluster."""

from collections.abc import Iterable, Iterator
from functools import partial

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Body
from kube_teardown.kube.core import NAMESPACES, NODES, SECRET_NAMES
from kube_teardown.kube.errors import withholding
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem, preparation
from kube_teardown.machines.secrecy import Sensitive, discreet, kept_secret

FINALIZER = "machine.sapcloud.io/machine-controller-manager"
FORCE = {"force-deletion": "True"}
CLASS_SECRETS = "gardener.cloud/purpose=machineclass"
LEASE_PREFIX, LEASE_NAMESPACE = "gardener-node-agent-", "kube-system"
LOCAL = "local"
SHARED_SECRETS = Note(notes.PREFIX + "shared-secrets", 2 * notes.KIB)
"""Only the classes say which Secrets are credentials, and they go first."""


class _Operation(Model):
    type: str = ""
    state: str = ""
    description: str = ""


class _Failure(Model):
    name: str = ""
    last_operation: _Operation = Field(default_factory=_Operation)


class _Phase(Model):
    phase: str = ""


class _Status(Model):
    current_status: _Phase = Field(default_factory=_Phase)
    last_operation: _Operation = Field(default_factory=_Operation)
    failed_machines: tuple[_Failure, ...] | None = None


class _Spec(Model):
    machine_class: Reference = Field(default_factory=Reference, alias="class")
    provider_id: str = Field("", alias="providerID")


class Member(Object):
    """A Machine, or one of its owners."""

    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def is_alive(self) -> bool:
        return not self.terminating and self.status.current_status.phase not in ("Failed", "CrashLoopBackOff")


class MachineClass(Sensitive):
    provider: str = ""
    credentials_secret_ref: Reference | None = None


_API, _VERSIONS = "machine.sapcloud.io", ("v1alpha1",)
DEPLOYMENTS = Kind("MachineDeployment", _API, "machinedeployments", Member, _VERSIONS)
SETS = Kind("MachineSet", _API, "machinesets", Member, _VERSIONS)
MACHINES = Kind("Machine", _API, "machines", Member, _VERSIONS)
CLASSES = Kind("MachineClass", _API, "machineclasses", MachineClass, _VERSIONS)
WORKERS = Kind("Worker", "extensions.gardener.cloud", "workers", Object, _VERSIONS)
POD_NAMES = Kind("Pod", "", "pods", Object)
LEASE_NAMES = Kind("Lease", "coordination.k8s.io", "leases", Object)


class System(MachineSystem):
    in_workload = False
    kind = MACHINES

    def __init__(self, cluster: Cluster):
        super().__init__(cluster)
        self._shared: set[str] = set()
        self._had_pod: set[str] = set()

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
        api, namespace = self.api, self.namespace
        yield from super().needs_for_one()
        yield from (Need(api, kind, READ, namespace) for kind in (DEPLOYMENTS, SETS, CLASSES))
        with View() as view:
            local = any(each.provider == LOCAL for each in self._classes(view))
        if local:
            yield Need(api, MACHINES, "patch", namespace)
            yield from (Need(api, kind, f"{READ} get delete", namespace) for kind in (POD_NAMES, SECRET_NAMES))
        if not self.cluster.options.workload_gone:
            yield Need(self.cluster.workload, LEASE_NAMES, f"{READ} get delete", LEASE_NAMESPACE)
            yield from [Need(self.cluster.workload, NODES, "get delete")] if local else []

    def guard(self) -> Notes:
        _refuse_beside(self.api.list(WORKERS, self.namespace))
        return {notes.NOT_CHECKED: [f"the Shoot of {self.namespace} and its infrastructure are Gardener's to delete"]}

    def notes(self) -> Notes:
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
        _refuse_beside(view.list(api, WORKERS, namespace))
        yield from self.owners(view.list(api, DEPLOYMENTS, namespace), view.list(api, SETS, namespace))
        for machine in self.machines(view):
            obj = machine.obj
            if FORCE.items() <= obj.labels.items():
                yield from self.find_one(view, machine)
            else:  # With every node going, a disruption budget could never be met.
                yield preparation(api, obj, "skip the drain", {"metadata": {"labels": FORCE}})
        for each in self._classes(view):
            yield discreet(findings.delete(api, each, stage=protocol.CLASSES))
            if (ref := each.credentials_secret_ref) and ref.namespace in ("", namespace):
                self._shared.add(ref.name)
        yield from map(self._secret, view.list(api, SECRET_NAMES, namespace, CLASS_SECRETS))

    def find_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        api, obj = self.api, machine.obj
        assert isinstance(obj, Member)
        finding = findings.delete(api, obj, stage=protocol.MACHINES)
        if not any((each.name, each.provider) == (obj.spec.machine_class.name, LOCAL) for each in self._classes(view)):
            if obj.terminating and (failure := self._failure(view, obj)):
                finding.problem = f"Gardener failed to delete it: {' '.join(failure.description.split())}"
                finding.remedy = "Mend that cause; the machine controller manager keeps trying."
            yield finding
        elif not obj.terminating and FINALIZER not in obj.finalizers:
            # Without it the Machine would go at once, and nothing would lead to its Pod.
            finding.stage, finding.verb = protocol.PREPARE, "add its finalizer"
            finding.act = partial(api.edit, obj, _with_finalizer)
            yield finding
        else:
            yield from self._local(view, machine, finding)

    def traces(self, view: View, nodes: NodeIndex) -> Iterator[Finding]:
        workload = self.cluster.workload
        for lease in view.list(workload, LEASE_NAMES, LEASE_NAMESPACE, where=_is_an_agents):
            name = lease.name.removeprefix(LEASE_PREFIX)
            if name in nodes.noted and (name not in nodes.by_name or nodes.is_noted(nodes.by_name[name])):
                yield findings.delete(workload, lease, "it is its node agent's")

    def _local(self, view: View, machine: Machine, finding: Finding) -> Iterator[Finding]:
        """The local provider's work, one part at a time. A kubelet that still ran would register its Node again."""
        api, obj, name = self.api, machine.obj, f"machine-{machine.obj.name}"
        secret = _named(view.list(api, SECRET_NAMES, self.namespace, where=_is_a_local_machines), f"{name}-userdata")
        if pod := _named(view.list(api, POD_NAMES, self.namespace, where=_is_a_local_machines), name):
            self._had_pod.add(obj.uid)
        elif obj.uid not in self._had_pod:
            self.remark(f"the Pod {name} of {obj} was not found")
        parts = [discreet(findings.delete(api, part)) for part in (secret, pod) if part]
        parts += [findings.delete(self.cluster.workload, machine.node)] if machine.node else []
        if obj.terminating and not parts and FINALIZER in obj.finalizers:
            finding.verb, finding.act = "remove its finalizer", partial(api.remove_finalizer, obj, FINALIZER)
        for index, part in enumerate([*parts, finding] if obj.terminating else [finding, *parts]):
            part.stage = protocol.OWNERS_GOING if index else protocol.MACHINES
            part.act = None if index else part.act
            yield part

    def _failure(self, view: View, machine: Member) -> _Operation | None:
        """`failedMachines` also remembers failures to create, and machines that have gone since."""
        owners = view.list(self.api, DEPLOYMENTS, self.namespace)
        listed = (f.last_operation for o in owners for f in o.status.failed_machines or () if f.name == machine.name)
        operations = (machine.status.last_operation, *listed)
        return next((each for each in operations if (each.type, each.state) == ("Delete", "Failed")), None)

    def _classes(self, view: View) -> list[MachineClass]:
        with withholding(CLASSES.resource):
            return view.list(self.api, CLASSES, self.namespace)

    def _secret(self, secret: Object) -> Finding:
        record = self.cluster.record
        shared = self._shared | record.noted(SHARED_SECRETS)
        if {secret.name, notes.OVERFLOW} & shared or f"{secret.namespace}/{secret.name}" in record.secrets():
            return kept_secret(record, secret, "it holds credentials, which others may share")
        if sign := notes.keep_sign(secret):
            return kept_secret(record, secret, f"it has {sign}")
        return discreet(findings.delete(self.api, secret, stage=protocol.SECRETS))


def _refuse_beside(workers: Iterable[Object]) -> None:
    if worker := next((worker for worker in workers if not worker.terminating), None):
        raise RefusedError(f"{worker} is not being deleted, so Gardener would make the machines again; delete it first")


def _owner_among(obj: Object, candidates: Iterable[Member]) -> Member | None:
    """By owner reference. Only an object with none at all is matched by its label `name`."""
    references = {(ref.kind, ref.name) for ref in obj.metadata.owner_references}
    references = references or {(DEPLOYMENTS.name, obj.labels.get("name", ""))}
    return next((each for each in candidates if (each.type.name, each.name) in references), None)


def _with_finalizer(obj: Object) -> Body | None:
    unneeded = obj.terminating or FINALIZER in obj.finalizers
    return None if unneeded else {"metadata": {"finalizers": [*obj.finalizers, FINALIZER]}}


def _named(objects: Iterable[Object], name: str) -> Object | None:
    return next((obj for obj in objects if obj.name == name), None)


def _is_an_agents(lease: Object) -> bool:
    return lease.name.startswith(LEASE_PREFIX)


def _is_a_local_machines(obj: Object) -> bool:
    return obj.name.startswith("machine-")
