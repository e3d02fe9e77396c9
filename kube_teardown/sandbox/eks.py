"""An EKS cluster in the sandbox's AWS that leads to one of our API servers."""

import base64
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import ClientError
from moto.ec2.models import ec2_backends

from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.clouds.aws.eks import Item
from kube_teardown.sandbox.clouds.aws.layer import LOCK
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.eks_endpoint import Endpoint
from kube_teardown.sandbox.identities import TEARDOWN
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.sandbox.standins.nodes import new_node
from kube_teardown.sandbox.waiting import until


class EksCluster:
    def __init__(self, cluster: Cluster, **settings: Any):
        """`settings` are CreateCluster's. If someone has made a cluster of that name already, it is taken as it is."""
        assert isinstance(cluster.cloud, ClusterCloud)
        self.cluster, self.cloud, self.name = cluster, cluster.cloud, cluster.name
        self._aws, self._network = self.cloud.sandbox, self.cloud.network
        self.target = f"eks/{self.cloud.region}/{self.name}"
        self._role = f"arn:aws:iam::{self.cloud.account_id}:role/{self.name}"
        if not self._aws.eks.cluster(self.cloud.region, self.name):
            network = {"subnetIds": [self._network.subnet_id]}
            self._api.create_cluster(name=self.name, roleArn=self._role, resourcesVpcConfig=network, **settings)
        item = self._aws.eks.cluster(self.cloud.region, self.name)
        assert item
        self.item: Item = item
        self.endpoint = Endpoint(cluster.workload, self.name, cluster.sandbox.folder / f"eks-{secrets.token_hex(8)}")
        self.endpoint.keys[self.cloud.access_key_id] = self.cloud.secret_access_key
        cluster.sandbox.until_reset.callback(self._stop)
        marks = self.cloud.owned | {"aws:eks:cluster-name": self.name}
        self.security_group = self._network.group(marks, f"eks-cluster-sg-{self.name}-")
        self._interface = self._network.interface({}, [self.security_group], f"Amazon EKS {self.name}")
        self._hold_interface("in-use")
        self.leaves_its_group = False
        """Whether the security group outlasts the cluster even if nothing pins it."""
        authority = base64.b64encode(self.endpoint.authority.read_bytes()).decode()
        item.described |= {"endpoint": self.endpoint.url, "certificateAuthority": {"data": authority}}
        item.described["resourcesVpcConfig"]["clusterSecurityGroupId"] = self.security_group
        item.at_end = self._end

    @property
    def exists(self) -> bool:
        return self._aws.eks.cluster(self.cloud.region, self.name) is self.item

    @property
    def keys(self) -> dict[str, str]:
        """The environment of a user who has access."""
        return {"AWS_ACCESS_KEY_ID": self.cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": self.cloud.secret_access_key}

    def kubeconfig(self, context: str = "eks") -> str:
        token = self.cluster.workload.endpoint.tokens[TEARDOWN]
        return kubeconfig_text({context: (self.endpoint.url, self.endpoint.authority, token)})

    def add_node_group(self, name: str = "workers", size: int = 1, **settings: Any) -> list[str]:
        """Returns its instances. Each leaves an interface of the network plugin, in the cluster's security group."""
        subnets, role = [self._network.subnet_id], f"{self._role}-{name}"
        self._api.create_nodegroup(
            clusterName=self.name, nodegroupName=name, subnets=subnets, nodeRole=role, **settings
        )
        marks = self.cloud.owned | {"eks:cluster-name": self.name, "aws:eks:cluster-name": self.name}
        marks |= {"eks:nodegroup-name": name, "aws:autoscaling:groupName": f"eks-{name}"}
        instances = [self._network.instance(marks, [self.security_group]) for _ in range(size)]
        for instance in instances:
            self._join(instance, self.cloud.provider_id(instance), {"eks.amazonaws.com/nodegroup": name})

        def end() -> None:
            for instance in instances:
                self.cloud.delete("instance", instance)
                made = {"instance_id": instance, "createdAt": datetime.now(UTC).isoformat()}
                tags = {f"node.k8s.amazonaws.com/{key}": value for key, value in made.items()}
                self._network.interface(tags, [self.security_group], f"aws-K8S-{instance}")
                self.cluster.workload.delete("Node", instance)

        self.item.parts["Nodegroup", name].at_end = end
        return instances

    def add_fargate_profile(self, name: str = "pods") -> None:
        """With one Node, which has no instance."""
        role, node = f"{self._role}-{name}", f"fargate-{name}"
        self._api.create_fargate_profile(clusterName=self.name, fargateProfileName=name, podExecutionRoleArn=role)
        provider_id = f"aws:///{self._network.zone}/{secrets.token_hex(16)}/{node}"
        self._join(node, provider_id, {"eks.amazonaws.com/compute-type": "fargate"})
        self.item.parts["FargateProfile", name].at_end = lambda: self.cluster.workload.delete("Node", node)

    def add_capability(self, name: str = "argo") -> None:
        self._api.create_capability(
            clusterName=self.name,
            capabilityName=name,
            type="ARGOCD",
            roleArn=f"{self._role}-{name}",
            deletePropagationPolicy="RETAIN",
        )

    def delete(self) -> None:
        """As its maker would, with no thought for what is in it."""
        for part in list(self.item.parts.values()):
            part.at_end()
        self.item.parts.clear()
        self._api.delete_cluster(name=self.name)
        until(lambda: not self.exists, f"the end of {self.target}")

    @property
    def _api(self) -> Any:
        return self._aws.client("eks")

    def _join(self, name: str, provider_id: str, labels: dict[str, str]) -> None:
        place = {"topology.kubernetes.io/region": self.cloud.region, "topology.kubernetes.io/zone": self._network.zone}
        self.cluster.workload.create(new_node(name, provider_id, labels | place))
        until(lambda: name in self.cluster.site.ready_nodes, f"Node {name}")

    def _hold_interface(self, status: str) -> None:
        """The control plane's interface is attached to an instance in AWS's own account."""
        with LOCK:
            ec2_backends[self.cloud.account_id][self.cloud.region].enis[self._interface].status = status

    def _end(self) -> None:
        self.endpoint.faults.refuse()
        self._hold_interface("available")
        self._aws.client("ec2").delete_network_interface(NetworkInterfaceId=self._interface)
        if not self.leaves_its_group:
            with suppress(ClientError):  # An interface pins it.
                self._aws.client("ec2").delete_security_group(GroupId=self.security_group)

    def _stop(self) -> None:
        for ending in self._aws.eks.endings:
            ending.cancel()
            ending.join()
        self.endpoint.close()
