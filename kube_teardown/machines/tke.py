"""TKE's machines: cluster-scoped in the management cluster, and held by tokens in their spec."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import TeardownError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import CONFLICT_ATTEMPTS, Api, Body
from kube_teardown.kube.core import NODES
from kube_teardown.kube.errors import ConflictError, NotFoundError, UnavailableError, withholding
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View, field_is
from kube_teardown.machines import protocol
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem
from kube_teardown.machines.secrecy import Sensitive, discreet

TOKEN = "machine"
TERMINATING = "Terminating"
MACHINE_IP = "platform.tkestack.io/machine-ip"


class _Spec(Model):
    cluster_name: str = ""
    ip: str = ""
    finalizers: tuple[str, ...] | None = None


class _Status(Model):
    phase: str = ""


class TkeMachine(Sensitive):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def is_alive(self) -> bool:
        return not self.terminating and self.status.phase != "Failed"


MACHINES = Kind("Machine", "platform.tkestack.io", "machines", TkeMachine, aggregated=True)
CLUSTERS = Kind("Cluster", "platform.tkestack.io", "clusters", Object, aggregated=True)


class System(MachineSystem):
    in_workload = False
    kind = MACHINES

    @property
    def _cluster_name(self) -> str:
        spec = self.cluster.spec.machines
        return (spec.cluster_name if spec else None) or self.cluster.record.obj.name

    def needs_for_one(self) -> Iterator[Need]:
        yield from super().needs_for_one()
        yield from (Need(self.api, MACHINES, "update", subresource=part) for part in ("status", "finalize"))
        if not self.cluster.options.workload_gone:
            yield Need(self.cluster.workload, NODES, "get delete")

    def guard(self) -> Notes:
        left = f"the TKE cluster {self._cluster_name} and its masters are TKE's to delete, and no host is switched off"
        return {notes.NOT_CHECKED: [left]}

    def machines(self, view: View) -> Iterator[Machine]:
        nodes = self.nodes(view)
        by_ip = {node.labels[MACHINE_IP]: name for name, node in nodes.by_name.items() if MACHINE_IP in node.labels}
        with withholding(MACHINES.resource):
            listed = view.list(self.api, MACHINES, fields=field_is("spec.clusterName", self._cluster_name))
        for machine in listed:
            if machine.spec.cluster_name == self._cluster_name:
                ip = machine.spec.ip
                node = nodes.of_machine(by_ip.get(ip, ip))
                yield Machine(machine, node=node if node and node.labels.get(MACHINE_IP, ip) == ip else None)

    def selection(self, view: View) -> Selection:
        selected = list(self.machines(view))
        alive = [m.obj for m in selected if isinstance(m.obj, TkeMachine) and m.obj.is_alive]
        return Selection(selected, alive, (CLUSTERS, self._cluster_name, ""))

    def find(self, view: View) -> Iterator[Finding]:
        for machine in self.machines(view):
            yield from self.find_one(view, machine)

    def find_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        """Each machine goes at its own pace, so that one which fails holds up no other."""
        api, obj = self.api, machine.obj
        assert isinstance(obj, TkeMachine)
        finding = findings.delete(api, obj, stage=protocol.MACHINES)
        tokens, marked = obj.spec.finalizers or (), obj.terminating and obj.status.phase == TERMINATING
        if machine.node:
            node = findings.delete(self.cluster.workload, machine.node, stage=protocol.MACHINES)
            node.act = node.act if marked else None
            yield node
        if obj.terminating and not marked:
            finding.verb, finding.act = f"mark {TERMINATING}", partial(update, api, obj, "status", _mark)
        elif marked and machine.node:
            finding.stage = protocol.OWNERS_GOING
        elif marked and TOKEN in tokens:
            finding.verb, finding.act = "finalize", partial(update, api, obj, "finalize", _drop_token)
        elif marked and tokens:
            finding.problem = f"its spec.finalizers still has the tokens of others: {', '.join(tokens)}"
            finding.remedy = "Their owners remove them through the subresource finalize; see that they are running."
        elif marked:
            finding.verb, finding.act = "delete for good", partial(api.delete, obj)
        yield discreet(finding)


def _mark(body: Body) -> None:
    body["status"] = (body.get("status") or {}) | {"phase": TERMINATING}


def _drop_token(body: Body) -> None:
    body["spec"]["finalizers"] = [token for token in body["spec"].get("finalizers") or () if token != TOKEN]


def update(api: Api, machine: Object, subresource: str, change: Callable[[Body], None]) -> None:
    """A PUT replaces the whole spec, so this works on the server's own document, which never leaves here."""
    path = api.path(MACHINES, name=machine.name)
    for attempt in range(CONFLICT_ATTEMPTS):
        try:
            body = json.loads(api.request("GET", path))
            if body["metadata"]["uid"] != machine.uid:
                raise TeardownError(f"{machine} was replaced by another of the same name")
            if body["metadata"].get("deletionTimestamp"):
                change(body)
                api.request("PUT", f"{path}/{subresource}", body=body)
        except NotFoundError:
            if api.reread(machine):  # It is the subresource that is missing.
                raise
        except ConflictError:
            api.brake.sleep(0.01 * attempt)
            continue
        return
    raise UnavailableError(f"{machine} keeps changing under us")
