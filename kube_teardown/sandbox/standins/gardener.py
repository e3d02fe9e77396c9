"""Gardener's machine controller manager with its provider, for one shoot."""

from typing import NamedTuple

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new, now, reference_to, uid_of
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.standins.base import DENIED, Item
from kube_teardown.sandbox.standins.machines import MachineController
from kube_teardown.sandbox.standins.nodes import drain, new_node
from kube_teardown.sandbox.standins.site import Site

GROUP = "machine.sapcloud.io"
API = f"{GROUP}/v1alpha1"
DEPLOYMENT, SET, MACHINE, CLASS = (f"Machine{part}.{GROUP}" for part in ("Deployment", "Set", "", "Class"))
CLASS_SECRET = {"gardener.cloud/purpose": "machineclass"}
CREDENTIALS = "cloudprovider"
FINALIZER = f"{GROUP}/machine-controller-manager"
SECRET_FINALIZER, NODE_FINALIZER = f"{GROUP}/machine-controller", f"node.{GROUP}/machine-controller"
DRAIN, END_INSTANCE, DELETE_NODE = "Initiate node drain", "Initiate VM deletion", "Initiate node object deletion"
"""The real controller's words for its next move, which are all that its status says of its progress."""


class Host(NamedTuple):
    machine: str
    node: str


class ShootMachines:
    """What the stand-in and the real controllers' driver share."""

    site: Site

    @property
    def namespace(self) -> str:
        return f"shoot--ci--{self.site.name}"

    @property
    def spec(self) -> Object:
        """For the record."""
        return {"machines": {"type": "gardener", "namespace": self.namespace}}

    def new_class(self, name: str, provider: str, provider_spec: Object) -> Object:
        """Its user data are in the Secret of its own name."""
        refs = {
            field: {"namespace": self.namespace, "name": target}
            for field, target in (("secretRef", name), ("credentialsSecretRef", CREDENTIALS))
        }
        return new(
            API, "MachineClass", f"{self.namespace}/{name}", provider=provider, providerSpec=provider_spec, **refs
        )

    def add_agent(self, node: Object) -> None:
        """Adds the node agent's Lease, which goes with its Node."""
        key, owned = f"kube-system/gardener-node-agent-{key_of(node)}", {"ownerReferences": [reference_to(node)]}
        self.site.workload.create(new("coordination.k8s.io/v1", "Lease", key, owned))


class Gardener(ShootMachines, MachineController):
    name = "gardener"
    watches = (DEPLOYMENT, SET, MACHINE, CLASS, "Secret")
    finalizer = FINALIZER
    lives_in_management = True

    def __init__(self, site: Site, node_prefix: str = ""):
        super().__init__(site)
        self.ignored: set[str] = set()
        """The pools whose Machines it leaves alone, as if their provider were down."""
        self._node_prefix, self._reaches_workload = node_prefix, True
        self._pods: dict[str, tuple[Plane, str]] = {}

    def add_pool(self, name: str, count: int, secret: str = "user-data") -> list[Host]:
        """The Machines are named NAME-0, NAME-1 and so on, and so are their Nodes, after the prefix."""
        hosts = []
        for machine in self._add_machines(name, count, "AWS", {"key": secret}, {}):
            node = self._node_prefix + machine["metadata"]["name"]
            instance = self.boot(machine, node).rpartition("/")[2]
            hosts.append(self._join(machine, node, self._provider_id(instance)))
        return hosts

    def add_pool_without_nodes(self, name: str, count: int) -> list[Object]:
        """Their instances run, and have not joined the cluster."""
        machines = self._add_machines(name, count, "AWS", {"key": "user-data"}, {})
        for machine in machines:
            node = self._node_prefix + machine["metadata"]["name"]
            self._link(machine, node, self._provider_id(self.site.cloud.create("instance", node)))
        return machines

    def add_local_pool(self, name: str, count: int, plane: Plane | None = None, secret: str = "data") -> list[Host]:
        """The Pods are in `infra-NAMESPACE` of that plane. With none they are beside the Machines."""
        namespace = f"infra-{self.namespace}" if plane else self.namespace
        spec = {"key": secret} | ({"namespace": namespace} if plane else {})
        hosts, credentials, plane = [], {"kubeconfig": plane.kubeconfig()} if plane else {}, plane or self.plane
        for machine in self._add_machines(name, count, "local", spec, credentials):
            node, containers = f"machine-{machine['metadata']['name']}", [{"name": "node", "image": "node.invalid/a"}]
            pod = plane.create(new("v1", "Pod", f"{namespace}/{node}", spec={"containers": containers}))
            plane.create(new("v1", "Secret", f"{key_of(pod)}-userdata", {"ownerReferences": [_as_owner(pod)]}))
            self._pods[uid_of(machine)] = plane, key_of(pod)
            self.site.workload.create(new_node(node, node))
            hosts.append(self._join(machine, node, node))
        return hosts

    def instances(self) -> list[str]:
        return [id for kind, id in self.site.cloud.inventory() if kind == "instance"]

    def stick(self, host: Host) -> None:
        """From now on, the cloud denies the end of its instance."""
        self.site.stuck.add(f"{self.namespace}/{host.machine}")

    def unstick(self, host: Host) -> None:
        self.site.stuck.remove(f"{self.namespace}/{host.machine}")

    def lose_workload(self) -> None:
        """From now on, the controller's requests to the workload cluster fail."""
        self._reaches_workload = False

    def _add_machines(self, name: str, count: int, provider: str, spec: Object, credentials: Object) -> list[Object]:
        key, labels = f"{self.namespace}/{name}", {"name": name}
        for secret, data in ((f"{self.namespace}/{CREDENTIALS}", credentials), (key, {"userData": spec["key"]})):
            metadata = {"labels": CLASS_SECRET, "finalizers": [SECRET_FINALIZER]}
            self.plane.apply(new("v1", "Secret", secret, metadata, stringData=data))
        machine_class = self.new_class(name, provider, spec)
        machine_class["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": spec["key"]}
        self.make(machine_class)
        template: Object = {"spec": {"class": {"kind": "MachineClass", "name": name}}}
        pool = {"replicas": count, "template": template}
        deployment = self.make(new(API, "MachineDeployment", key, spec=pool))
        machine_set = self.make(new(API, "MachineSet", f"{key}-set", {"labels": labels}, spec=pool), deployment)
        bodies = (new(API, "Machine", f"{key}-{n}", {"labels": labels}, **template) for n in range(count))
        return [self.make(body, machine_set) for body in bodies]

    def _provider_id(self, instance: str) -> str:
        """A Machine's, which has the region where its Node's has the zone."""
        return f"aws:///{self.site.cloud.region}/{instance}"

    def _link(self, machine: Object, node: str, provider_id: str) -> None:
        link = {"metadata": {"labels": {"node": node}}, "spec": {"providerID": provider_id}}
        self.plane.patch(MACHINE, key_of(machine), link)

    def _join(self, machine: Object, node: str, provider_id: str) -> Host:
        self._link(machine, node, provider_id)
        self.add_agent(self.site.workload.patch("Node", node, {"metadata": {"finalizers": [NODE_FINALIZER]}}))
        return Host(machine["metadata"]["name"], node)

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        if found["metadata"]["namespace"] != self.namespace:
            return
        if gone:
            for used in self._used_by(found):
                self.enqueue(*used)
        elif is_deleting(found):
            self.enqueue(kind, key_of(found))

    def reconcile(self, item: Item, found: Object | None) -> None:
        """A class or a Secret is held for as long as something uses it, whether or not it was deleted."""
        if item.kind not in (CLASS, "Secret"):
            super().reconcile(item, found)
        elif found:
            users = list(self.plane.informer(MACHINE if item.kind == CLASS else CLASS).objects.values())
            if not any((item.kind, item.key) in self._used_by(user) for user in users):
                self.remove_finalizers(found, FINALIZER, SECRET_FINALIZER)

    def _used_by(self, user: Object) -> list[tuple[str, str]]:
        refs = (
            (CLASS, dig(user, "spec", "class")),
            ("Secret", user.get("secretRef")),
            ("Secret", user.get("credentialsSecretRef")),
        )
        return [(kind, f"{user['metadata']['namespace']}/{ref['name']}") for kind, ref in refs if ref]

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind != MACHINE:
            return self.delete_children(found, SET, MACHINE)
        pool = dig(found, "spec", "class", "name")
        if pool in self.ignored or not self.cached(CLASS, f"{self.namespace}/{pool}"):
            return False
        if not self._drain(found):
            return False
        if item.key in self.site.stuck:
            return self._report(found, "Failed", f"{DENIED}. {END_INSTANCE}")
        if not (self.has_taken_its_time(item, uid_of(found)) and self._end_instance(found)):
            return False
        if not self._reaches_workload:
            return self._report(found, "Failed", f"The workload cluster does not answer. {DELETE_NODE}")
        for node in self._nodes(found):
            self.site.workload.patch("Node", key_of(node), {"metadata": {"finalizers": None}})
            self.site.workload.delete("Node", key_of(node), uid=uid_of(node))
        return True

    def _drain(self, machine: Object) -> bool:
        """The label `force-deletion` counts only if it is there when the drain begins. Then pods are just deleted."""
        workload, operation = self.site.workload, dig(machine, "status", "lastOperation", "description") or ""
        if END_INSTANCE in operation or DELETE_NODE in operation:
            return True
        is_forced = dig(machine, "metadata", "labels", "force-deletion") == "True" and DRAIN not in operation
        for node in self._nodes(machine) if self._reaches_workload else ():
            if is_forced:
                workload.patch("Node", key_of(node), {"spec": {"unschedulable": True}})
                for pod in workload.list("Pod", fields=f"spec.nodeName={key_of(node)}"):
                    workload.delete("Pod", key_of(pod), grace_seconds=0)
            elif not drain(workload, node):
                return self._report(machine, "Processing", DRAIN)
        return self._report(machine, "Processing", END_INSTANCE)

    def _end_instance(self, machine: Object) -> bool:
        if uid_of(machine) in self._pods:
            plane, key = self._pods[uid_of(machine)]
            plane.delete("Pod", key)
            return not plane.get("Pod", key)
        self.site.cloud.delete("instance", machine["spec"]["providerID"].rpartition("/")[2])
        return True

    def _nodes(self, machine: Object) -> list[Object]:
        """By the label alone, as the real controller finds it."""
        name = dig(machine, "metadata", "labels", "node")
        return [node] if name and (node := self.site.workload.get("Node", name)) else []

    def _report(self, machine: Object, state: str, description: str) -> bool:
        """Returns False: the next move is made in the next turn."""
        if dig(machine, "status", "lastOperation", "description") != description:
            operation = {"type": "Delete", "state": state, "description": description, "lastUpdateTime": now()}
            self.set_status(machine, {"lastOperation": operation, "currentStatus": {"phase": "Terminating"}})
        return False


def _as_owner(pod: Object) -> Object:
    return {field: value for field, value in reference_to(pod).items() if field != "namespace"}
