"""Cluster API's controllers, for one Cluster. A topology makes a deleted MachineDeployment again."""

import base64

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new
from kube_teardown.sandbox.standins.base import Item
from kube_teardown.sandbox.standins.machines import MachineController

GROUP = "cluster.x-k8s.io"
API = f"{GROUP}/v1beta2"
CLUSTER, DEPLOYMENT, SET, POOL, MACHINE = (
    f"{kind}.{GROUP}" for kind in ("Cluster", "MachineDeployment", "MachineSet", "MachinePool", "Machine")
)
NAMESPACE = "fleet"


class ClusterApi(MachineController):
    name = "cluster-api"
    watches = (CLUSTER, DEPLOYMENT, SET, POOL, MACHINE)
    finalizer = f"sandbox.{GROUP}/held"
    lives_in_management = True
    needs_credentials = False

    @property
    def key(self) -> str:
        return f"{NAMESPACE}/{self.site.name}"

    @property
    def target(self) -> str:
        return f"cluster-api/{self.key}"

    def add_cluster(self, topology: bool = False) -> None:
        """With one control plane machine. A topology has the deployment NAME-md."""
        spec: Object = {"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}}
        if topology:
            workers = {"machineDeployments": [{"class": "worker", "name": "md"}]}
            spec["topology"] = {"classRef": {"name": "standard"}, "version": "v1.34.3", "workers": workers}
        self._cluster = self.make(new(API, "Cluster", self.key, spec=spec))
        data = {"value": base64.b64encode(self.site.workload.kubeconfig().encode()).decode()}
        self.make(new("v1", "Secret", f"{self.key}-kubeconfig", data=data), self._cluster, held=False)
        self._add_machine("cp", self._cluster, {f"{GROUP}/control-plane": ""})

    def add_deployment(self, count: int) -> None:
        """Machine and Node are both named NAME-md-0, NAME-md-1 and so on."""
        deployment = self._add_owner("MachineDeployment", "md", self._cluster, selector={})
        machine_set = self._add_owner("MachineSet", "md-set", deployment, selector={})
        for n in range(count):
            self._add_machine(f"md-{n}", machine_set, {})

    def add_pool(self, count: int) -> None:
        pool = self._add_owner("MachinePool", "pool", self._cluster)
        ids = [self.boot(pool, f"{self.site.name}-pool-{n}") for n in range(count)]
        self.plane.patch(POOL, key_of(pool), {"spec": {"providerIDList": ids}})

    def _machine_spec(self) -> Object:
        infrastructure = {"apiGroup": f"infrastructure.{GROUP}", "kind": "AWSMachine", "name": "any"}
        return {
            "clusterName": self.site.name,
            "bootstrap": {"dataSecretName": "any"},
            "infrastructureRef": infrastructure,
        }

    def _add_owner(self, kind: str, suffix: str, owner: Object, **more: Object) -> Object:
        spec = {"clusterName": self.site.name, "template": {"spec": self._machine_spec()}, **more}
        labels = {f"{GROUP}/cluster-name": self.site.name}
        return self.make(new(API, kind, f"{self.key}-{suffix}", {"labels": labels}, spec=spec), owner)

    def _add_machine(self, suffix: str, owner: Object, labels: dict[str, str]) -> None:
        name, labels = f"{self.site.name}-{suffix}", labels | {f"{GROUP}/cluster-name": self.site.name}
        machine = self.make(
            new(API, "Machine", f"{NAMESPACE}/{name}", {"labels": labels}, spec=self._machine_spec()), owner
        )
        self.plane.patch(MACHINE, key_of(machine), {"spec": {"providerID": self.boot(machine, name)}})
        self.set_status(machine, {"nodeRef": {"name": name}})

    def reconcile(self, item: Item, found: Object | None) -> None:
        if (item.kind, item.key, found) == (DEPLOYMENT, f"{self.key}-md", None):
            cluster = self.plane.get(CLUSTER, self.key)
            if cluster and not is_deleting(cluster) and dig(cluster, "spec", "topology", "workers"):
                self._add_owner("MachineDeployment", "md", cluster, selector={})
        super().reconcile(item, found)

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind == CLUSTER:
            return self.delete_children(found, DEPLOYMENT, POOL) and self.delete_children(found, MACHINE)
        if item.kind in (DEPLOYMENT, SET):
            return self.delete_children(found, SET, MACHINE)
        cluster = self.cached(CLUSTER, self.key)
        skipped = f"machine.{GROUP}/exclude-node-draining" in found["metadata"].get("annotations", {})
        must_drain = item.kind == MACHINE and not skipped and cluster is not None and not is_deleting(cluster)
        return item.key not in self.site.stuck and self.shut_down(found, must_drain)
