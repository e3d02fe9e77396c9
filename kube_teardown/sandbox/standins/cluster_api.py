"""Cluster API's controllers, for one Cluster. A topology makes a deleted MachineDeployment again."""

import base64
from typing import Literal

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new
from kube_teardown.sandbox.standins.base import Item
from kube_teardown.sandbox.standins.machines import Host, MachineController
from kube_teardown.sandbox.standins.nodes import cordon, evict, has_attachments

GROUP = "cluster.x-k8s.io"
API = f"{GROUP}/v1beta2"
CLUSTER, DEPLOYMENT, SET, POOL, MACHINE = (
    f"{kind}.{GROUP}" for kind in ("Cluster", "MachineDeployment", "MachineSet", "MachinePool", "Machine")
)
NAMESPACE = "fleet"
HOSTED = f"HostedControlPlane.controlplane.{GROUP}"
AKS_POOL = "AzureManagedMachinePool"
ControlPlane = Literal["machine", "hosted", "unreported"]
"""One Machine; no Machine and an object that says `externalManagedControlPlane`; or one that does not say so."""
_FINALIZERS = {
    "Cluster": f"cluster.{GROUP}",
    "MachineDeployment": f"{GROUP}/machinedeployment",
    "MachineSet": f"{GROUP}/machineset",
    "MachinePool": f"machinepool.{GROUP}",
    "Machine": f"machine.{GROUP}",
}


class ClusterApi(MachineController):
    name = "cluster-api"
    watches = (CLUSTER, DEPLOYMENT, SET, POOL, MACHINE)
    finalizer = _FINALIZERS["Machine"]
    lives_in_management = True
    needs_credentials = False

    @property
    def key(self) -> str:
        return f"{NAMESPACE}/{self.site.name}"

    @property
    def target(self) -> str:
        return f"cluster-api/{self.key}"

    def finalizer_of(self, body: Object) -> str:
        return _FINALIZERS[body["kind"]]

    def add_cluster(self, topology: bool = False, control_plane: ControlPlane = "machine") -> None:
        """A topology has the deployment NAME-md."""
        spec: Object = {"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}}
        if topology:
            workers = {"machineDeployments": [{"class": "worker", "name": "md"}]}
            spec["topology"] = {"classRef": {"name": "standard"}, "version": "v1.34.3", "workers": workers}
        kind, _, group = HOSTED.partition(".")
        if control_plane != "machine":
            spec["controlPlaneRef"] = {"apiGroup": group, "kind": kind, "name": self.site.name}
        self._cluster = self.make(new(API, "Cluster", self.key, spec=spec))
        data = {"value": base64.b64encode(self.site.workload.kubeconfig().encode()).decode()}
        self.make(new("v1", "Secret", f"{self.key}-kubeconfig", data=data), self._cluster, held=False)
        if control_plane == "machine":
            self._add_machine("cp", self._cluster, {f"{GROUP}/control-plane": ""})
        else:
            plane = self.make(new(f"{group}/v1beta2", kind, self.key), self._cluster, held=False)
            self.set_status(plane, {"externalManagedControlPlane": control_plane == "hosted"})

    def add_deployment(self, count: int) -> list[Host]:
        """Machine and Node are both named NAME-md-0, NAME-md-1 and so on."""
        deployment = self._add_owner("MachineDeployment", "md", self._cluster, selector={})
        machine_set = self._add_owner("MachineSet", "md-set", deployment, selector={})
        return [self._add_machine(f"md-{n}", machine_set, {}) for n in range(count)]

    def add_pool(self, count: int, kind: str = "AWSMachinePool", with_machines: bool = False) -> list[str]:
        """Returns its Nodes. With the kind AKS_POOL, it can go only with its Cluster."""
        pool = self._add_owner("MachinePool", "pool", self._cluster, kind)
        if kind == AKS_POOL:
            self.make(new(f"infrastructure.{GROUP}/v1beta2", kind, f"{self.key}-pool"), pool, held=False)
        nodes = [f"{self.site.name}-pool-{n}" for n in range(count)]
        if with_machines:
            made = [self._add_machine(f"pool-{n}", pool, {}).machine for n in range(count)]
            ids = [dig(self.plane.get(MACHINE, f"{NAMESPACE}/{name}"), "spec", "providerID") for name in made]
        else:
            ids = [self.boot(pool, node) for node in nodes]
        self.plane.patch(POOL, key_of(pool), {"spec": {"providerIDList": ids}})
        if dig(self._cluster, "spec", "topology"):
            workers = {"machinePools": [{"class": "pool", "name": "pool"}]}
            self.plane.patch(CLUSTER, self.key, {"spec": {"topology": {"workers": workers}}})
        return nodes

    def add_etcd(self) -> Host:
        """A Machine of an etcd that runs apart from the control plane."""
        return self._add_machine("etcd", self._cluster, {f"{GROUP}/etcd-cluster": "etcd"})

    def _machine_spec(self, kind: str = "AWSMachine") -> Object:
        name = f"{self.site.name}-pool" if kind == AKS_POOL else "any"
        infrastructure = {"apiGroup": f"infrastructure.{GROUP}", "kind": kind, "name": name}
        return {
            "clusterName": self.site.name,
            "bootstrap": {"dataSecretName": "any"},
            "infrastructureRef": infrastructure,
        }

    def _add_owner(self, kind: str, suffix: str, owner: Object, of: str = "AWSMachine", **more: Object) -> Object:
        spec = {"clusterName": self.site.name, "template": {"spec": self._machine_spec(of)}, **more}
        labels = {f"{GROUP}/cluster-name": self.site.name}
        return self.make(new(API, kind, f"{self.key}-{suffix}", {"labels": labels}, spec=spec), owner)

    def _add_machine(self, suffix: str, owner: Object, labels: dict[str, str]) -> Host:
        name, labels = f"{self.site.name}-{suffix}", labels | {f"{GROUP}/cluster-name": self.site.name}
        machine = self.make(
            new(API, "Machine", f"{NAMESPACE}/{name}", {"labels": labels}, spec=self._machine_spec()), owner
        )
        self.plane.patch(MACHINE, key_of(machine), {"spec": {"providerID": self.boot(machine, name)}})
        self.set_status(machine, {"nodeRef": {"name": name}})
        return Host(name, name)

    def reconcile(self, item: Item, found: Object | None) -> None:
        if (item.kind, item.key, found) == (DEPLOYMENT, f"{self.key}-md", None):
            cluster = self.plane.get(CLUSTER, self.key)
            if (
                cluster
                and not is_deleting(cluster)
                and dig(cluster, "spec", "topology", "workers", "machineDeployments")
            ):
                self._add_owner("MachineDeployment", "md", cluster, selector={})
        super().reconcile(item, found)

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind == CLUSTER:
            return self.delete_children(found, DEPLOYMENT, POOL) and self.delete_children(found, MACHINE)
        if item.kind in (DEPLOYMENT, SET):
            return self.delete_children(found, SET, MACHINE)
        cluster = self.cached(CLUSTER, self.key)
        lives = cluster is not None and not is_deleting(cluster)
        if lives and dig(found, "spec", "template", "spec", "infrastructureRef", "kind") == AKS_POOL:
            return False
        minds_node = item.kind == MACHINE and lives and self._sees_control_plane()
        if item.kind == MACHINE and (awaited := self._awaited(found, minds_node)):
            self.set_condition(found, "Deleting", "True", *awaited)
            return False
        if item.key in self.site.stuck:
            return False
        if minds_node:
            return self.shut_down(found, must_drain=False)
        self.abandon_nodes(found)
        return True

    def _sees_control_plane(self) -> bool:
        ours = {f"{GROUP}/cluster-name": self.site.name, f"{GROUP}/control-plane": ""}
        machines = list(self.plane.informer(MACHINE).objects.values())
        return any(_has(each, ours) for each in machines) or bool(
            dig(self.plane.get(HOSTED, self.key), "status", "externalManagedControlPlane")
        )

    def _awaited(self, machine: Object, minds_node: bool) -> tuple[str, str] | None:
        """Takes the machine's deletion as far as it can go. Returns the reason and message of what holds it."""
        annotations, workload = machine["metadata"].get("annotations", {}), self.site.workload
        hooked = {key.partition(".delete.hook.")[0] for key in annotations}
        if minds_node and "pre-drain" in hooked:
            return "WaitingForPreDrainHook", "a hook comes before the drain"
        for node in self.nodes_of(machine) if minds_node else ():
            if f"machine.{GROUP}/exclude-node-draining" not in annotations and (pods := self._drain(node)):
                return "DrainingNode", f"still to leave: {', '.join(map(key_of, pods))}"
            if f"machine.{GROUP}/exclude-wait-for-node-volume-detach" not in annotations and has_attachments(
                workload, node
            ):
                return "WaitingForVolumeDetach", "a volume is still attached"
        return ("WaitingForPreTerminateHook", "a hook comes before the end") if "pre-terminate" in hooked else None

    def _drain(self, node: Object) -> list[Object]:
        """Returns the pods that it still waits for. Of the drain rules, only those that skip pods by label work."""
        rules = [rule["spec"] for rule in self.plane.list("MachineDrainRule", NAMESPACE)]
        selectors = (pods for rule in rules if rule["drain"]["behavior"] == "Skip" for pods in rule["pods"])
        skipped = [{f"{GROUP}/drain": "skip"}, *(each["selector"]["matchLabels"] for each in selectors)]
        pods = [pod for pod in cordon(self.site.workload, node) if not any(_has(pod, labels) for labels in skipped)]
        evict(self.site.workload, (pod for pod in pods if not _has(pod, {f"{GROUP}/drain": "wait-completed"})))
        return pods


def _has(found: Object, labels: dict[str, str]) -> bool:
    return all(dig(found, "metadata", "labels", key) == value for key, value in labels.items())
