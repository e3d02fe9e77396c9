"""Kubernetes' own controllers for AWS's load balancers and disks, in place of the stand-ins, on moto."""

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.clouds.aws.network import tag_list
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.program import Program
from kube_teardown.sandbox.host.processes import Process
from kube_teardown.sandbox.objects import dig, new
from kube_teardown.sandbox.planes import binaries
from kube_teardown.sandbox.planes.servers import CONTROLLER_FLAGS
from kube_teardown.sandbox.standins.csi import Csi
from kube_teardown.sandbox.standins.load_balancer import LoadBalancer, address_of

_BINDER = "persistentvolume-binder"
"""It is what makes and deletes the disks."""
_SERVICES = ("ec2", "elasticloadbalancing", "autoscaling", "kms", "sts")


class AwsControllers:
    """Runs the real controllers until `stop` or the next reset. Add the cluster's machines first."""

    def __init__(self, cluster: Cluster, nodes_group: str = ""):
        """`nodes_group` is for a network that an installer has prepared already."""
        if not isinstance(cluster.cloud, ClusterCloud):
            raise TeardownError(f"{cluster.name} is not on AWS; make it with aws=True")
        self._cluster, self._cloud, self._plane = cluster, cluster.cloud, cluster.workload
        self._services: list[str] = []
        self._claims: list[str] = []
        sandbox = cluster.sandbox
        for stand_in in (LoadBalancer, Csi):
            cluster.pause(stand_in.name)
        # The plane's own binder would mark each claim as migrated to CSI, and this one would take the mark off.
        sandbox.restart_controllers(self._plane, without=[_BINDER])
        self.nodes_group = nodes_group or self._prepare_network()
        """The user's own security group, in which the controller opens the nodes to its load balancers."""
        self._add_storage_classes()
        self.access_key_id, secret = self._cloud.sandbox.keys.issue()
        """A key that only these controllers use, so that `sandbox.aws.calls` shows who did what."""
        self._process = self._start(secret)

    def add_load_balancer(self, key: str, *, network: bool = False) -> None:
        """Adds a Service with a classic load balancer, unless `network` is true."""
        annotations = {"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"} if network else {}
        spec = {"type": "LoadBalancer", "ports": [{"port": 80}]}
        self._plane.create(new("v1", "Service", key, {"annotations": annotations}, spec=spec))
        self._services.append(key)

    def add_claim(self, key: str, *, retain: bool = False) -> None:
        """Adds a claim, and a pod of the same name that uses it."""
        claim = manifests.claim(key)
        claim["spec"]["storageClassName"] = "ebs-retain" if retain else "ebs-delete"
        self._plane.create(claim)
        self._claims.append(key)
        self._cluster.add_pod(key, key.rpartition("/")[2], wait=False)

    def settle(self) -> None:
        """Waits until every Service has its address and every claim its disk, which takes five seconds."""
        services, claims = (self._plane.informer(kind).objects for kind in ("Service", "PersistentVolumeClaim"))

        def has_settled() -> bool:
            return all(address_of(services.get(key)) for key in self._services) and all(
                dig(claims.get(key), "status", "phase") == "Bound" for key in self._claims
            )

        self._process.wait_until(has_settled, 120)
        self._cluster.settle()

    def stop(self) -> None:
        """As after an upgrade with nothing in their place: volumes are still released, and nothing reaches AWS."""
        self._process.stop()
        self._cluster.sandbox.restart_controllers(self._plane)

    def _prepare_network(self) -> str:
        """What an installer would have made: a public subnet and a group for the nodes, with the cluster's tag."""
        cloud, ec2 = self._cloud, self._cloud.sandbox.client("ec2")
        ec2.create_tags(Resources=[cloud.network.subnet_id], Tags=tag_list(cloud.owned))
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=cloud.vpc_id)
        table = ec2.create_route_table(VpcId=cloud.vpc_id)["RouteTable"]["RouteTableId"]
        ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
        ec2.associate_route_table(RouteTableId=table, SubnetId=cloud.network.subnet_id)
        group = cloud.network.group(cloud.owned, "nodes-")
        for kind, id in cloud.inventory():
            if kind == "instance":
                ec2.modify_instance_attribute(InstanceId=id, Groups=[group])
        return group

    def _add_storage_classes(self) -> None:
        settings = {"provisioner": "kubernetes.io/aws-ebs", "parameters": {"zone": self._cloud.network.zone}}
        for policy in ("Delete", "Retain"):
            name = f"ebs-{policy.lower()}"
            self._plane.create(new("storage.k8s.io/v1", "StorageClass", name, None, reclaimPolicy=policy, **settings))

    def _start(self, secret: str) -> Process:
        program = Program(self._cluster.sandbox, binaries.fetch(binaries.WITH_AWS) / "kube-controller-manager")
        home, cloud = program.home, self._cloud
        program.reach(cloud.sandbox.url)
        (home / "cloud.conf").write_text(_cloud_config(cloud))
        flags = {
            **CONTROLLER_FLAGS,
            "controllers": f"service,{_BINDER}",
            "kubeconfig": program.kubeconfig(self._plane),
            "secure-port": 0,
            "cloud-provider": "aws",
            "cloud-config": home / "cloud.conf",
            "cluster-name": cloud.cluster_name,
            # It would make the default folder, under /usr, and run what it finds there.
            "flex-volume-plugin-dir": home / "plugins",
        }
        return program.start(flags, {"AWS_ACCESS_KEY_ID": self.access_key_id, "AWS_SECRET_ACCESS_KEY": secret})


def _cloud_config(cloud: ClusterCloud) -> str:
    """With all four of the global settings, the controllers do not ask which instance they run on."""
    sections = {
        "Global": {
            "Zone": cloud.network.zone,
            "VPC": cloud.vpc_id,
            "SubnetID": cloud.network.subnet_id,
            "KubernetesClusterID": cloud.cluster_name,
        }
    }
    endpoint = {"Region": cloud.region, "SigningRegion": cloud.region, "URL": cloud.sandbox.url}
    for number, service in enumerate(_SERVICES):
        sections[f'ServiceOverride "{number}"'] = {"Service": service, **endpoint}
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
        for name, settings in sections.items()
    )
