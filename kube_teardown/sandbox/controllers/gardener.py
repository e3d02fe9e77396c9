"""Gardener's real machine controller manager with its AWS provider, on moto, for one shoot."""

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.program import Program
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.host.processes import LOOPBACK, Process
from kube_teardown.sandbox.objects import Object, dig, finalizers_of, new
from kube_teardown.sandbox.standins.gardener import (
    API,
    CLASS_SECRET,
    CREDENTIALS,
    GROUP,
    MACHINE,
    NODE_FINALIZER,
    Host,
    ShootMachines,
)
from kube_teardown.sandbox.standins.nodes import new_node

MANAGER, PROVIDER = "machine-controller-manager", "machine-controller"
REQUIRES = Requirement(
    "gardener",
    (MANAGER, PROVIDER),
    tuple(f"{plural}.{GROUP}" for plural in ("machines", "machinesets", "machinedeployments", "machineclasses")),
)


class RealGardener(ShootMachines):
    """Has the stand-in's methods. Install the supplied CRDs first. A machine that replaces another gets no Node."""

    def __init__(self, cluster: Cluster, supplied: Supplied):
        if not isinstance(cluster.cloud, ClusterCloud):
            raise TeardownError(f"{cluster.name} is not on AWS; make it with aws=True")
        self.site, self._cluster, self._cloud, self._supplied = cluster.site, cluster, cluster.cloud, supplied
        self._ec2 = self._cloud.sandbox.client("ec2")
        # The provider ends every instance with its tags that is no Machine's, and moto matches only the role's tag.
        self._tags = self._cloud.owned | {f"kubernetes.io/role/{self.namespace}": "1"}
        key_id, secret = self._cloud.sandbox.keys.issue()
        self._add_secret(CREDENTIALS, {"accessKeyID": key_id, "secretAccessKey": secret})
        self._add_account()
        self._start(MANAGER)
        self._provider = self._start(PROVIDER)

    def add_pool(self, name: str, count: int) -> list[Host]:
        hosts = [self._join(machine) for machine in self.add_pool_without_nodes(name, count)]
        self._provider.wait_until(lambda: all(map(self._is_running, hosts)))
        return hosts

    def add_pool_without_nodes(self, name: str, count: int) -> list[Object]:
        management, labels = self.site.management, {"name": name}
        self._add_secret(name, {"userData": "user-data"})
        management.create(self.new_class(name, "AWS", self._provider_spec()))
        spec = {
            "replicas": count,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"class": {"kind": "MachineClass", "name": name}}},
        }
        management.create(new(API, "MachineDeployment", f"{self.namespace}/{name}", spec=spec))
        # A Machine has no phase until its Node is there.
        self._provider.wait_until(
            lambda: len(management.list(MACHINE, self.namespace, labels=f"name={name},node")) == count
        )
        return management.list(MACHINE, self.namespace, labels=f"name={name}")

    def instances(self) -> list[str]:
        filters = [{"Name": f"tag:{key}", "Values": [value]} for key, value in self._tags.items()]
        groups = self._ec2.describe_instances(Filters=filters)["Reservations"]
        found = (each for group in groups for each in group["Instances"])
        return sorted(each["InstanceId"] for each in found if each["State"]["Name"] != "terminated")

    def stick(self, host: Host) -> None:
        self._protect(host, True)

    def unstick(self, host: Host) -> None:
        """Changes the Machine's spec too, or the provider would try again only after ten minutes."""
        self._protect(host, False)
        self.site.management.patch(MACHINE, f"{self.namespace}/{host.machine}", {"spec": {"maxEvictRetries": 1}})

    def lose_workload(self) -> None:
        self.site.workload.delete("ClusterRoleBinding", self.namespace)

    def _protect(self, host: Host, is_on: bool) -> None:
        instance = _instance_of(self._machine(host))
        self._ec2.modify_instance_attribute(InstanceId=instance, DisableApiTermination={"Value": is_on})

    def _join(self, machine: Object) -> Host:
        """Plays the kubelet, whose provider ID has the zone where the Machine's has the region."""
        node = new_node(dig(machine, "metadata", "labels", "node"), self._cloud.provider_id(_instance_of(machine)))
        self.add_agent(self.site.workload.create(node))
        return Host(machine["metadata"]["name"], node["metadata"]["name"])

    def _is_running(self, host: Host) -> bool:
        phase = dig(self._machine(host), "status", "currentStatus", "phase")
        return phase == "Running" and NODE_FINALIZER in finalizers_of(self.site.workload.get("Node", host.node))

    def _machine(self, host: Host) -> Object | None:
        return self.site.management.get(MACHINE, f"{self.namespace}/{host.machine}")

    def _add_secret(self, name: str, data: Object) -> None:
        key = f"{self.namespace}/{name}"
        self.site.management.create(new("v1", "Secret", key, {"labels": CLASS_SECRET}, stringData=data))

    def _add_account(self) -> None:
        """The programs' own account in the workload cluster, so that it can be taken from them."""
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        account = {"kind": "ServiceAccount", "namespace": "kube-system", "name": self.namespace}
        self.site.workload.create(new("v1", "ServiceAccount", f"kube-system/{self.namespace}"))
        self.site.workload.create(
            new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", self.namespace, roleRef=role, subjects=[account])
        )

    def _provider_spec(self) -> Object:
        network = self._cloud.network
        image = self._ec2.register_image(Name="node", RootDeviceName="/dev/xvda")["ImageId"]
        return {
            "ami": image,
            "region": self._cloud.region,
            "machineType": "m5.large",
            "iam": {"name": self._profile()},
            "blockDevices": [{"ebs": {"volumeSize": 8, "volumeType": "gp2"}}],
            "networkInterfaces": [{"subnetID": network.subnet_id, "securityGroupIDs": [network.group({}, "nodes-")]}],
            "tags": self._tags,
        }

    def _profile(self) -> str:
        iam = self._cloud.sandbox.client("iam")
        name = f"nodes-{len(iam.list_instance_profiles()['InstanceProfiles'])}"
        iam.create_instance_profile(InstanceProfileName=name)
        return name

    def _start(self, name: str) -> Process:
        program = self._supplied.program(self._cluster.sandbox, name)
        flags = {
            "control-kubeconfig": program.kubeconfig(self.site.management),
            "target-kubeconfig": self._target_kubeconfig(program),
            "namespace": self.namespace,
            "address": LOOPBACK,
            "leader-elect": "false",
            "v": 3,
        }
        return program.start(flags, {"AWS_ENDPOINT_URL": program.reach(self._cloud.sandbox.url)})

    def _target_kubeconfig(self, program: Program) -> str:
        workload, file = self.site.workload, program.home / "target.kubeconfig"
        user = f"system:serviceaccount:kube-system:{self.namespace}"
        file.write_text(workload.kubeconfig(user, url=program.reach(workload.url)))
        return str(file)


def _instance_of(machine: Object | None) -> str:
    return str(dig(machine, "spec", "providerID").rpartition("/")[2])
