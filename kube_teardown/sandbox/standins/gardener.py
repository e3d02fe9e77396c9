"""Gardener's machine controller manager, for one shoot. It leaves the local provider's machines alone."""

from kube_teardown.sandbox.objects import Object, dig, key_of, new, uid_of
from kube_teardown.sandbox.standins.base import DENIED, Item
from kube_teardown.sandbox.standins.machines import MachineController
from kube_teardown.sandbox.standins.nodes import new_node

GROUP = "machine.sapcloud.io"
API = f"{GROUP}/v1alpha1"
DEPLOYMENT, SET, MACHINE, CLASS = (f"Machine{part}.{GROUP}" for part in ("Deployment", "Set", "", "Class"))
CLASS_SECRET = {"gardener.cloud/purpose": "machineclass"}


class Gardener(MachineController):
    name = "gardener"
    watches = (DEPLOYMENT, SET, MACHINE, CLASS, "Secret")
    finalizer = f"{GROUP}/machine-controller-manager"
    lives_in_management = True

    @property
    def namespace(self) -> str:
        return f"shoot--ci--{self.site.name}"

    @property
    def spec(self) -> Object:
        """For the record."""
        return {"machines": {"type": "gardener", "namespace": self.namespace}}

    def add_pool(self, name: str, count: int, provider: str = "AWS", secret: str = "user-data") -> None:
        """Machine and Node are both named NAME-0, NAME-1 and so on."""
        key, labels = f"{self.namespace}/{name}", {"labels": {"name": name}}
        self.plane.apply(new("v1", "Secret", f"{self.namespace}/cloudprovider", {"labels": CLASS_SECRET}))
        self.make(new("v1", "Secret", key, {"labels": CLASS_SECRET}, stringData={"userData": secret}))
        refs = {
            field: {"namespace": self.namespace, "name": target}
            for field, target in (("secretRef", name), ("credentialsSecretRef", "cloudprovider"))
        }
        applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": secret}}
        self.make(new(API, "MachineClass", key, applied, provider=provider, providerSpec={"key": secret}, **refs))
        template: Object = {"spec": {"class": {"kind": "MachineClass", "name": name}}}
        spec = {"replicas": count, "template": template}
        deployment = self.make(new(API, "MachineDeployment", key, spec=spec))
        machine_set = self.make(new(API, "MachineSet", f"{key}-set", labels, spec=spec), deployment)
        for node in (f"{name}-{n}" for n in range(count)):
            metadata = {"labels": {"name": name, "node": node}}
            machine = self.make(new(API, "Machine", f"{self.namespace}/{node}", metadata, **template), machine_set)
            self.site.workload.create(new("coordination.k8s.io/v1", "Lease", f"kube-system/gardener-node-agent-{node}"))
            if provider == "local":
                self._boot_pod(node)
            else:
                self.plane.patch(MACHINE, key_of(machine), {"spec": {"providerID": self.boot(machine, node)}})

    def _boot_pod(self, node: str) -> None:
        key, containers = f"{self.namespace}/machine-{node}", [{"name": "node", "image": "node.invalid/node"}]
        self.plane.create(new("v1", "Secret", f"{key}-userdata"))
        self.plane.create(new("v1", "Pod", key, spec={"containers": containers}))
        self.site.workload.create(new_node(node))

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind in (DEPLOYMENT, SET):
            return self.delete_children(found, SET, MACHINE)
        if item.kind != MACHINE:
            return True  # At once, so that a class which goes too early strands its machines.
        key = f"{self.namespace}/{dig(found, 'spec', 'class', 'name')}"
        if dig(self.cached(CLASS, key), "provider") in (None, "local") or not self.cached("Secret", key):
            return False
        if item.key in self.site.stuck:
            self.set_status(found, {"lastOperation": {"type": "Delete", "state": "Failed", "description": DENIED}})
            return False
        must_drain = dig(found, "metadata", "labels", "force-deletion") != "True"
        return self.has_taken_its_time(item, uid_of(found)) and self.shut_down(found, must_drain)
