"""One Cluster under the real core manager. It has the stand-in's `add_` methods, and the manager does the rest."""

from collections.abc import Callable
from typing import TypeVar

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.cluster_api.provider import GROUPS, Provider, aks_policy
from kube_teardown.sandbox.host.processes import Process
from kube_teardown.sandbox.objects import Object, dig, new, reference_to
from kube_teardown.sandbox.standins.cluster_api import (
    AKS_POOL,
    API,
    CLUSTER,
    GROUP,
    MACHINE,
    NAMESPACE,
    POOL,
    ControlPlane,
)
from kube_teardown.sandbox.standins.machines import Host

T = TypeVar("T")
_VERSION = "v1.34.3"


class RealClusterApi:
    def __init__(self, cluster: Cluster, manager: Process):
        self._name, self._plane, self._workload = cluster.name, cluster.management, cluster.workload
        self._manager, self._provider = manager, Provider(cluster.site)
        self._labels = {f"{GROUP}/cluster-name": cluster.name}
        self._has_topology = False
        self.key = f"{NAMESPACE}/{cluster.name}"
        self.target = f"cluster-api/{self.key}"
        cluster.run(self._provider)

    def add_cluster(self, topology: bool = False, control_plane: ControlPlane = "machine") -> None:
        """A topology's control plane cannot be a Machine."""
        self._has_topology, self._provider.reports_control_plane = topology, control_plane == "hosted"
        if topology:
            spec: Object = {"topology": {"classRef": {"name": self._add_class()}, "version": _VERSION}}
        else:
            spec = {"infrastructureRef": self._part("SandboxCluster")}
            spec |= {} if control_plane == "machine" else {"controlPlaneRef": self._part("HostedControlPlane")}
        cluster = self._plane.create(new(API, "Cluster", self.key, {"labels": self._labels}, spec=spec))
        owner = {key: value for key, value in reference_to(cluster).items() if key != "namespace"}
        metadata, data = {"labels": self._labels, "ownerReferences": [owner]}, {"value": self._workload.kubeconfig()}
        self._plane.create(new("v1", "Secret", f"{self.key}-kubeconfig", metadata, stringData=data))
        if control_plane == "machine":
            self._add_machine("cp", f"{GROUP}/control-plane")
        self._await(CLUSTER, "", 1, _initialized)

    def add_deployment(self, count: int) -> list[Host]:
        if self._has_topology:
            self._add_to_topology("machineDeployments", "worker", count)
        else:
            template = {"spec": self._machine_spec(self._part("SandboxMachineTemplate"))}
            spec = {"clusterName": self._name, "replicas": count, "selector": {}, "template": template}
            self._plane.create(new(API, "MachineDeployment", f"{self.key}-md", spec=spec))
        return self._joined(f"{GROUP}/deployment-name", count)

    def add_pool(self, count: int, kind: str = "AWSMachinePool", with_machines: bool = False) -> list[str]:
        self._provider.pool_size, self._provider.pool_has_machines = count, with_machines
        for part in aks_policy() if kind == AKS_POOL else ():
            self._plane.apply(part)
        if self._has_topology:
            self._add_to_topology("machinePools", kind.lower(), count)
        else:
            template = {"spec": self._machine_spec(self._part(kind, "-pool"))}
            spec = {"clusterName": self._name, "replicas": count, "template": template}
            self._plane.create(new(API, "MachinePool", f"{self.key}-pool", spec=spec))
        if with_machines:
            return [host.node for host in self._joined(f"{GROUP}/pool-name", count)]
        return self._await(POOL, "", count, lambda pool: [ref["name"] for ref in dig(pool, "status", "nodeRefs") or ()])

    def add_etcd(self) -> Host:
        return self._add_machine("etcd", f"{GROUP}/etcd-cluster")

    def _add_machine(self, suffix: str, label: str) -> Host:
        spec = self._machine_spec(self._part("SandboxMachine", f"-{suffix}"))
        self._plane.create(new(API, "Machine", f"{self.key}-{suffix}", {"labels": {label: ""}}, spec=spec))
        return self._joined(label, 1)[0]

    def _add_class(self) -> str:
        def template(kind: str) -> Object:
            made = self._part(f"{kind}Template")
            return {"templateRef": {"apiVersion": f"{made.pop('apiGroup')}/v1beta2", **made}}

        def worker(name: str, kind: str) -> Object:
            return {"class": name, "bootstrap": template("SandboxConfig"), "infrastructure": template(kind)}

        pools = [worker(kind.lower(), kind) for kind in ("AWSMachinePool", AKS_POOL)]
        spec = {
            "infrastructure": template("SandboxCluster"),
            "controlPlane": template("HostedControlPlane"),
            "workers": {"machineDeployments": [worker("worker", "SandboxMachine")], "machinePools": pools},
        }
        self._plane.create(new(API, "ClusterClass", self.key, spec=spec))
        return self._name

    def _add_to_topology(self, field: str, of_class: str, count: int) -> None:
        entry = {"class": of_class, "name": "md" if field == "machineDeployments" else "pool", "replicas": count}
        self._plane.patch(CLUSTER, self.key, {"spec": {"topology": {"workers": {field: [entry]}}}})

    def _part(self, kind: str, suffix: str = "") -> Object:
        """Makes a provider's object, and returns the reference to it."""
        of = kind.removesuffix("Template")
        spec = {} if of == kind else {"template": {"spec": {"size": "any"}}}
        self._plane.apply(new(f"{GROUPS[of]}/v1beta2", kind, self.key + suffix, spec=spec))
        return {"apiGroup": GROUPS[of], "kind": kind, "name": self._name + suffix}

    def _machine_spec(self, infrastructure: Object) -> Object:
        return {"clusterName": self._name, "bootstrap": {"dataSecretName": "any"}, "infrastructureRef": infrastructure}

    def _joined(self, label: str, count: int) -> list[Host]:
        def host(machine: Object) -> list[Host]:
            node = dig(machine, "status", "nodeRef", "name")
            return [Host(machine["metadata"]["name"], node)] if node else []

        return self._await(MACHINE, f",{label}", count, host)

    def _await(self, kind: str, labels: str, count: int, read: Callable[[Object], list[T]]) -> list[T]:
        def found() -> list[T]:
            listed = self._plane.list(kind, NAMESPACE, labels=f"{GROUP}/cluster-name={self._name}{labels}")
            return [part for each in listed for part in read(each)]

        self._manager.wait_until(lambda: len(found()) == count, 90)
        return found()


def _initialized(cluster: Object) -> list[Object]:
    conditions = dig(cluster, "status", "conditions") or ()
    return [each for each in conditions if (each["type"], each["status"]) == ("ControlPlaneInitialized", "True")]
