"""The machines of Gardener's local provider, which are Pods. If its controller does not delete one, we do."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from kube_teardown import findings
from kube_teardown.errors import BadInputError
from kube_teardown.findings import Finding
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Body
from kube_teardown.kube.core import NODES, SECRET_NAMES, SECRETS, Node
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.protocol import Machine
from kube_teardown.machines.secrets import with_redacted_errors
from kube_teardown.systems.gardener.machine_kinds import FINALIZER, MACHINES, MachineClass, Member
from kube_teardown.targets.cluster import Cluster

NODE_FINALIZER = "node.machine.sapcloud.io/machine-controller"
POD_NAMES = Kind("Pod", "", "pods", Object)
FIRST_SIGN_SECONDS = 2
"""A controller that runs marks a deleted Machine at once."""
NEXT_SIGN_SECONDS = 60
_CHECK = "the Pods of Gardener's local machines"


class LocalProvider:
    def __init__(self, cluster: Cluster, remark: Callable[[str], None]):
        self._cluster, self._remark = cluster, remark
        self._had_pod: set[str] = set()
        self._obstacles: dict[str, str] = {}
        """By a class's UID: why we cannot look at its Pods. Empty if we can."""

    def needs(self, namespace: str) -> Iterator[Need]:
        """Pods in another namespace are not among these, since an older release's roles do not reach there."""
        cluster = self._cluster
        yield Need(cluster.management, MACHINES, "patch", namespace)
        for kind in (POD_NAMES, SECRET_NAMES):
            yield Need(cluster.management, kind, f"{READ} get delete", namespace)
        if cluster.has_workload:
            yield Need(cluster.workload, NODES, "get patch delete")

    def find(self, view: View, machine: Machine, machine_class: MachineClass, finding: Finding) -> Iterator[Finding]:
        """Takes the Machine's own finding. One part goes at a time, since a running kubelet would register again."""
        api, obj = self._cluster.management, machine.obj
        assert isinstance(obj, Member)
        if not obj.terminating and FINALIZER not in obj.finalizers:
            # Without it the Machine would go at once, and nothing would lead to its Pod.
            finding.stage, finding.verb = protocol.PREPARE, "add its finalizer"
            finding.act = partial(api.edit, obj, _with_finalizer)
            yield finding
            return
        is_our_turn = obj.terminating and not self._is_attended(obj)
        if obstacle := self._obstacle(machine_class):
            if is_our_turn and FINALIZER in obj.finalizers and not finding.problem:
                finding.problem = f"no controller is deleting it, and we cannot look for its Pod: {obstacle}"
                finding.remedy = (
                    "Start the machine controller manager. Or delete the Pod "
                    f"{_pod_namespace(machine_class)}/{_pod_name(obj)} yourself, and then run: "
                    + finding.kubectl("patch", "--type=json", "-p", _finalizer_removal(obj))
                )
            yield finding
            return
        parts = [*self._pod_and_secret(view, obj, _pod_namespace(machine_class), is_our_turn)]
        parts += [self._node(machine.node)] if machine.node else []
        if is_our_turn:
            finding.problem = ""
            if not parts and FINALIZER in obj.finalizers:
                finding.verb, finding.act = "remove its finalizer", partial(api.remove_finalizer, obj, FINALIZER)
        for index, part in enumerate([*parts, finding] if is_our_turn else [finding, *parts]):
            part.stage = protocol.OWNERS_GOING if index else protocol.MACHINES
            part.act = None if index else part.act
            yield part

    def _is_attended(self, machine: Member) -> bool:
        """Whether a controller may be at work on this terminating Machine."""
        operation, deleted = machine.status.last_operation, machine.metadata.deletion_timestamp
        assert deleted
        sign = operation.last_update_time if operation.type == "Delete" else None
        silence = (self._cluster.management.transport.now() - (sign or deleted)).total_seconds()
        return silence < (NEXT_SIGN_SECONDS if sign else FIRST_SIGN_SECONDS)

    def _pod_and_secret(self, view: View, machine: Member, namespace: str, is_our_turn: bool) -> Iterator[Finding]:
        api, name = self._cluster.management, _pod_name(machine)
        secret, pod = (
            next((obj for obj in view.list(api, kind, namespace, where=_is_a_machines) if obj.name == wanted), None)
            for kind, wanted in ((SECRET_NAMES, f"{name}-userdata"), (POD_NAMES, name))
        )
        if pod:
            self._had_pod.add(machine.uid)
        elif machine.uid not in self._had_pod and (is_our_turn or not machine.terminating):
            self._remark(f"the Pod {name} of {machine} was not found")
        return (with_redacted_errors(findings.delete(api, part)) for part in (secret, pod) if part)

    def _node(self, node: Node) -> Finding:
        workload = self._cluster.workload
        finding = findings.delete(workload, node)
        if node.terminating and NODE_FINALIZER in node.finalizers:
            finding.verb, finding.act = "remove its finalizer", partial(workload.remove_finalizer, node, NODE_FINALIZER)
        return finding

    def _obstacle(self, machine_class: MachineClass) -> str:
        if machine_class.uid not in self._obstacles:
            self._obstacles[machine_class.uid] = self._why_elsewhere(machine_class) or self._why_denied(machine_class)
        return self._obstacles[machine_class.uid]

    def _why_elsewhere(self, machine_class: MachineClass) -> str:
        """The Pods are in the cluster that the class's credentials lead to. An older provider has no kubeconfig."""
        api, ref = self._cluster.management, machine_class.credentials_secret_ref
        if not ref:
            return ""
        with self._cluster.if_permitted(_CHECK, "get", SECRETS):
            secret = api.get(SECRETS, ref.name, ref.namespace or machine_class.namespace)
            if secret and "kubeconfig" in secret.data:
                try:
                    there = kubeconfig.server_in(secret.decoded()["kubeconfig"], str(secret))
                except BadInputError:
                    return f"the kubeconfig in {secret} cannot be read"
                here = api.transport.server
                is_here = here.authority == there.authority if here.authority else here.url == there.url
                return "" if is_here else f"the kubeconfig in {secret} may lead to another cluster"
            if secret or _pod_namespace(machine_class) == machine_class.namespace:
                return ""
        return f"the Secret {ref.name}, which says in which cluster it is, cannot be read"

    def _why_denied(self, machine_class: MachineClass) -> str:
        namespace = _pod_namespace(machine_class)
        with self._cluster.if_permitted(f"{_CHECK} in {namespace}", "list secrets and", POD_NAMES):
            for kind in (POD_NAMES, SECRET_NAMES):
                next(self._cluster.management.pages(kind, namespace), None)
            return ""
        return f"we may not list the Pods and Secrets in {namespace}"


def _pod_namespace(machine_class: MachineClass) -> str:
    return (machine_class.provider_spec and machine_class.provider_spec.namespace) or machine_class.namespace


def _pod_name(machine: Object) -> str:
    return f"machine-{machine.name}"


def _is_a_machines(obj: Object) -> bool:
    return obj.name.startswith("machine-")


def _with_finalizer(obj: Object) -> Body | None:
    unneeded = obj.terminating or FINALIZER in obj.finalizers
    return None if unneeded else {"metadata": {"finalizers": [*obj.finalizers, FINALIZER]}}


def _finalizer_removal(obj: Object) -> str:
    path = f"/metadata/finalizers/{obj.finalizers.index(FINALIZER)}"
    patch = [{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]
    return json.dumps(patch, separators=(",", ":"))
