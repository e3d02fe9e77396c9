"""TKE's machines: cluster-scoped in the management cluster, and held by tokens in their spec."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from ipaddress import ip_address

from pydantic import Field

from kube_teardown import findings
from kube_teardown.errors import TeardownError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.errors import NotFoundError, redacting
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View, field_is
from kube_teardown.machines import protocol
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem
from kube_teardown.machines.secrets import Sensitive, with_redacted_errors
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Notes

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


class Machines(MachineSystem):
    in_workload = False
    kind = MACHINES
    groups = r".*platform\.tkestack\.io"

    @property
    def _cluster_name(self) -> str:
        spec = self.cluster.spec.machines
        return (spec.cluster_name if spec else None) or self.cluster.target.name

    def needs_for_one(self) -> Iterator[Need]:
        yield from super().needs_for_one()
        yield from (Need(self.api, MACHINES, "update", subresource=part) for part in ("status", "finalize"))
        if self.cluster.has_workload:
            yield Need(self.cluster.workload, NODES, "get delete")

    def guard(self) -> Notes:
        left = f"the TKE cluster {self._cluster_name} and its masters are TKE's to delete, and no host is switched off"
        return {notes.NOT_CHECKED: [left]}

    def machines(self, view: View) -> Iterator[Machine]:
        nodes = self.nodes(view)
        by_ip = _names_by_ip(nodes.by_name.values())
        with redacting(MACHINES.resource):
            listed = view.list(self.api, MACHINES, fields=field_is("spec.clusterName", self._cluster_name))
        for machine in listed:
            if machine.spec.cluster_name == self._cluster_name:
                name = by_ip.get(_spelt_out(machine.spec.ip), "")
                yield Machine(machine, node=nodes.of_machine(name))

    def selection(self, view: View) -> Selection:
        selected = list(self.machines(view))
        alive = [m.obj for m in selected if isinstance(m.obj, TkeMachine) and m.obj.is_alive]
        if not self._addresses_prove(selected):
            selected = [Machine(m.obj) for m in selected]
        return Selection(selected, alive, (CLUSTERS, self._cluster_name, ""))

    def _addresses_prove(self, selected: list[Machine]) -> bool:
        """Private addresses repeat. So the running machines must have Nodes, and no other Machine their addresses.

        Half of them will do where TKE itself has named a Node for its machine.
        """
        ours = [(m.obj, m.node) for m in selected if isinstance(m.obj, TkeMachine)]
        addresses = {_spelt_out(obj.spec.ip) for obj, node in ours if node}
        unmatched = sum(obj.is_alive and not node for obj, node in ours)
        if not addresses or unmatched > (len(addresses) if any(map(_is_named_for_it, selected)) else 0):
            return False
        with redacting(MACHINES.resource):
            others = (each for each in self.api.list(MACHINES) if each.spec.cluster_name != self._cluster_name)
            return addresses.isdisjoint(_spelt_out(each.spec.ip) for each in others)

    def find(self, view: View) -> Iterator[Finding]:
        for machine in self.machines(view):
            yield from self.find_one(view, machine)

    def find_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        """The next write for one machine. Each goes at its own pace, so that one which fails holds up no other."""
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
        yield with_redacted_errors(finding)


def _is_named_for_it(machine: Machine) -> bool:
    """Whether TKE gave its Node the machine's address, as a name or a label."""
    obj, node = machine.obj, machine.node
    assert isinstance(obj, TkeMachine)
    return node is not None and _spelt_out(node.labels.get(MACHINE_IP, node.name)) == _spelt_out(obj.spec.ip)


def _names_by_ip(nodes: Iterable[Node]) -> dict[str, str]:
    """A Node's label says which machine it is. TKE may have dropped that, so its name and its InternalIP count too."""
    labelled, named, addressed = {}, {}, defaultdict(set)
    for node in nodes:
        if MACHINE_IP in node.labels:
            labelled[_spelt_out(node.labels[MACHINE_IP])] = node.name
            continue
        named[_spelt_out(node.name)] = node.name
        for each in node.status.addresses or ():
            if each.type == "InternalIP":
                addressed[_spelt_out(each.address)].add(node.name)
    # An address that several Nodes have names none of them.
    return {ip: min(names) for ip, names in addressed.items() if len(names) == 1} | named | labelled


def _spelt_out(ip: str) -> str:
    """An IPv6 address has several spellings."""
    try:
        return ip_address(ip).exploded
    except ValueError:
        return ip


def _mark(body: Body) -> None:
    body["status"] = (body.get("status") or {}) | {"phase": TERMINATING}


def _drop_token(body: Body) -> None:
    body["spec"]["finalizers"] = [token for token in body["spec"].get("finalizers") or () if token != TOKEN]


def update(api: Api, machine: Object, subresource: str, change: Callable[[Body], None]) -> None:
    """Changes a subresource. A PUT replaces the whole spec, so it edits the server's own document, secrets and all."""
    path = api.path(MACHINES, name=machine.name)

    def send() -> None:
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

    api.despite_conflicts(send, machine)
