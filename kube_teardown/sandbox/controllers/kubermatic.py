"""Kubermatic's real machine controller in place of the stand-in, with its provider `aws` on moto."""

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.objects import Object, dig, is_deleting, new, uid_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.kubermatic_machines import KubermaticMachines
from kube_teardown.sandbox.standins.nodes import new_node
from kube_teardown.sandbox.standins.site import Site

_PROGRAM = "machine-controller"
REQUIRES = Requirement(
    "kubermatic",
    (_PROGRAM,),
    tuple(f"{plural}.cluster.k8s.io" for plural in ("machines", "machinesets", "machinedeployments")),
)
_PROFILE = "workers"


class MachineController:
    """Runs until the next reset. The cluster must have no machines yet."""

    def __init__(self, cluster: Cluster, supply: Supplied, *, expects_cloud_controller: bool = True):
        if not isinstance(cluster.cloud, ClusterCloud):
            raise TeardownError(f"{cluster.name} is not on AWS; make it with aws=True")
        self._cluster, self._cloud, self._plane = cluster, cluster.cloud, cluster.workload
        self._aws = self._cloud.sandbox
        self._pools = 0
        cluster.pause(KubermaticMachines.name)
        supply.install_crds(cluster.sandbox, self._plane)
        cluster.run(_Joining(cluster.site, self._cloud))
        self._aws.client("iam").create_instance_profile(InstanceProfileName=_PROFILE)
        self._access_key_id, secret = self._aws.keys.issue()
        program = supply.program(cluster.sandbox, _PROGRAM)
        flags = {
            "kubeconfig": program.kubeconfig(self._plane),
            "enable-leader-election": "false",
            "node-csr-approver": "false",
            "node-external-cloud-provider": str(expects_cloud_controller).lower(),
            "worker-count": 5,
        }
        env = {
            "AWS_ENDPOINT_URL": program.reach(self._aws.url),
            "AWS_ACCESS_KEY_ID": self._access_key_id,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
        self._process = program.start(flags, env)

    def add_machines(self, count: int = 1) -> None:
        self._pools += 1
        pool = f"pool-{self._pools}"
        # The work of Kubermatic's operating system manager. No instance is made without it.
        revision = {"annotations": {"k8c.io/machine-deployment-revision": "1"}}
        key = f"cloud-init-settings/{pool}-kube-system-bootstrap-config"
        self._plane.create(new("v1", "Secret", key, revision, stringData={"cloud-config": "#cloud-config"}))
        self._plane.create(manifests.machine_deployment(pool, count, self._machine_spec()))

        def have_joined() -> bool:
            machines = self._plane.list("Machine", labels=f"pool={pool}")
            names = [dig(machine, "status", "nodeRef", "name") for machine in machines]
            return len(self._cluster.site.ready_nodes.intersection(names)) >= count

        self._process.wait_until(have_joined, 120)

    def stick(self, key: str) -> None:
        """AWS denies the end of every instance, since it knows no Machine."""
        self._aws.faults.denied.add("ec2:TerminateInstances")

    def revoke_keys(self) -> None:
        self._aws.keys.revoke(self._access_key_id)

    def _machine_spec(self) -> Object:
        cloud = self._cloud
        return manifests.machine_spec(
            region=cloud.region,
            availabilityZone=cloud.network.zone,
            vpcId=cloud.vpc_id,
            subnetId=cloud.network.subnet_id,
            instanceProfile=_PROFILE,
            instanceType="m5.large",
            ami="ami-00000000",
            diskSize=1,
            diskType="gp2",
            tags=cloud.owned,
        )


class _Joining(StandIn):
    """The kubelet of each new instance, which registers its Node."""

    name = "joining"
    watches = ("Machine",)
    needs_node = False
    needs_credentials = False

    def __init__(self, site: Site, cloud: ClusterCloud):
        super().__init__(site)
        self._cloud = cloud
        self._joined: set[str] = set()

    def reconcile(self, item: Item, found: Object | None) -> None:
        if not found or is_deleting(found) or not dig(found, "status", "addresses") or uid_of(found) in self._joined:
            return
        tagged = [{"Name": "tag:Machine-UID", "Values": [uid_of(found)]}]
        for reservation in self._cloud.sandbox.client("ec2").describe_instances(Filters=tagged)["Reservations"]:
            instance = reservation["Instances"][0]
            self.plane.create(new_node(instance["PrivateDnsName"], self._cloud.provider_id(instance["InstanceId"])))
            self._joined.add(uid_of(found))
