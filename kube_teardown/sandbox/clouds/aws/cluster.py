"""One cluster's part of the sandbox: what its stand-in controllers make and remove."""

import secrets

from botocore.exceptions import ClientError

from kube_teardown.sandbox.clouds.aws import leftovers
from kube_teardown.sandbox.clouds.aws.network import Network, tag_list
from kube_teardown.sandbox.clouds.aws.server import AwsServer
from kube_teardown.sandbox.clouds.cloud import Planted, SpeaksAws
from kube_teardown.sandbox.objects import Object
from kube_teardown.sandbox.planes.plane import Plane

DELETES = {
    "load-balancer": ("elbv2", "delete_load_balancer", "LoadBalancerArn"),
    "disk": ("ec2", "delete_volume", "VolumeId"),
    "instance": ("ec2", "terminate_instances", "InstanceIds"),
    "bucket": ("s3", "delete_bucket", "Bucket"),
    "user": ("iam", "delete_user", "UserName"),
}


class ClusterCloud(SpeaksAws):
    def __init__(self, sandbox: AwsServer, cluster_name: str, network: Network | None = None):
        self.sandbox, self.cluster_name = sandbox, cluster_name
        self.region, self.account_id = sandbox.region, sandbox.account_id
        self.access_key_id, self.secret_access_key = sandbox.keys.issue()
        self.network = network or Network(sandbox.client, self.region)
        self.vpc_id = self.network.vpc_id
        self.owned = {f"kubernetes.io/cluster/{cluster_name}": "owned"}
        self._made: list[tuple[str, str]] = []

    def create(self, kind: str, name: str, owner: Object | None = None) -> str:
        """`name` is that of the Kubernetes object: for a load balancer, its `namespace/name`."""
        match kind:
            case "load-balancer":
                made = self.network.load_balancer(self.owned | {"kubernetes.io/service-name": name})
            case "disk":
                made = self.network.disk(self.owned | {"ebs.csi.aws.com/cluster": "true", "CSIVolumeName": name})
            case "instance":
                made = self.network.instance(self.owned | {"Name": name})
            case "bucket":
                made, s3 = f"image-registry-{secrets.token_hex(8)}", self.sandbox.client("s3")
                s3.create_bucket(Bucket=made, CreateBucketConfiguration={"LocationConstraint": self.region})
                s3.put_bucket_tagging(Bucket=made, Tagging={"TagSet": tag_list(self.owned | {"Name": name})})
            case "user":
                made = f"operator-{secrets.token_hex(8)}"
                self.sandbox.client("iam").create_user(UserName=made, Tags=tag_list(self.owned | {"Name": name}))
            case _:
                raise ValueError(f"unknown kind {kind!r}; the kinds are {', '.join(DELETES)}")
        self._made.append((kind, made))
        return made

    def delete(self, kind: str, id: str) -> None:
        service, method, parameter = DELETES[kind]
        try:
            getattr(self.sandbox.client(service), method)(**{parameter: [id] if kind == "instance" else id})
        except ClientError:
            if id in self.sandbox.ids():
                raise

    def inventory(self) -> list[tuple[str, str]]:
        """The kind and id of what `create` made and moto still has, whoever may have deleted the rest."""
        made = list(self._made)
        alive = self.sandbox.ids()
        return [(kind, id) for kind, id in made if id in alive]

    def address(self, id: str) -> str:
        """A load balancer's DNS name."""
        if id.startswith("arn:"):
            answer = self.sandbox.client("elbv2").describe_load_balancers(LoadBalancerArns=[id])
            return str(answer["LoadBalancers"][0]["DNSName"])
        answer = self.sandbox.client("elb").describe_load_balancers(LoadBalancerNames=[id])
        return str(answer["LoadBalancerDescriptions"][0]["DNSName"])

    def provider_id(self, instance: str) -> str:
        return f"aws:///{self.network.zone}/{instance}"

    def install(self, plane: Plane) -> None:
        """AWS's controllers keep nothing in the cluster: their tags have its name."""

    def settings(self) -> Object:
        where = {"region": self.region, "accountId": self.account_id, "vpcId": self.vpc_id}
        return where | {"clusterName": self.cluster_name}

    def secret_data(self) -> dict[str, str]:
        return {"accessKeyId": self.access_key_id, "secretAccessKey": self.secret_access_key}

    def credentials_env(self) -> dict[str, str]:
        return {"AWS_ACCESS_KEY_ID": self.access_key_id, "AWS_SECRET_ACCESS_KEY": self.secret_access_key}

    def kubermatic_settings(self, of_2020: bool) -> Object:
        vpc, routes = ("vpcId", "routeTableId") if of_2020 else ("vpcID", "routeTableID")
        return dict.fromkeys((routes, "instanceProfileName", "roleARN", "securityGroupID"), "") | {vpc: self.vpc_id}

    def clean_up_as_kubermatic(self) -> None:
        """The stand-in for Kubermatic has made no role and no group."""

    def parts(self, id: str) -> set[str]:
        return {id}

    def leave_leftovers(self) -> Planted:
        return Planted(self.sandbox, leftovers.leftovers(self.network, self.cluster_name, self.owned))

    def plant_decoys(self) -> Planted:
        other_vpc = ClusterCloud(self.sandbox, self.cluster_name).network
        return Planted(self.sandbox, leftovers.decoys(self.network, other_vpc, self.cluster_name, self.owned))
