"""OpenTofu makes a VPC. Kubernetes' AWS provider puts in what `tofu destroy` does not know of.

The EKS cluster is made and deleted through EKS's API: OpenTofu would sleep for 80 s after that delete.
"""

import pytest

from kube_teardown.sandbox.controllers.aws_controllers import AwsControllers
from kube_teardown.sandbox.controllers.opentofu import OpenTofu
from kube_teardown.sandbox.eks import EksCluster
from kube_teardown.sandbox.standins.nodes import new_node
from tests.support.waiting import eventually

pytestmark = [pytest.mark.conformance, pytest.mark.usefixtures("opentofu_programs", "aws_controllers_program")]

CONFIGURATION = """
resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "public" {
  count             = 2
  vpc_id            = aws_vpc.this.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-central-1a", "eu-central-1b"][count.index]
  tags              = { "kubernetes.io/cluster/shop" = "shared" }
  timeouts { delete = "5s" }
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
  timeouts { delete = "5s" }
}

resource "aws_route_table" "public" {
  vpc_id = aws_vpc.this.id
  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = aws_internet_gateway.this.id
  }
}

resource "aws_route_table_association" "public" {
  count          = 2
  subnet_id      = aws_subnet.public[count.index].id
  route_table_id = aws_route_table.public.id
}

output "vpc" { value = aws_vpc.this.id }
output "subnet" { value = aws_subnet.public[0].id }
"""


class Stack:
    """OpenTofu's VPC, with an EKS cluster in it that has made a classic and a network load balancer."""

    def __init__(self, sandbox, teardown):
        self._aws, self._teardown = sandbox.aws, teardown
        cluster = sandbox.cluster("shop", "context", aws=True)
        self.tofu = OpenTofu(sandbox, sandbox.aws, CONFIGURATION)
        made, cloud = self.tofu.apply(), cluster.cloud
        cloud.vpc_id, cloud.network.vpc_id, cloud.network.subnet_id = made["vpc"], made["vpc"], made["subnet"]
        self.eks = EksCluster(cluster)
        marks = cloud.owned | {"aws:eks:cluster-name": "shop", "aws:autoscaling:groupName": "eks-workers"}
        self._worker = worker = cloud.network.instance(marks, [self.eks.security_group])
        cluster.workload.create(new_node(worker, cloud.provider_id(worker)))
        eventually(lambda: worker in cluster.site.ready_nodes)
        self._controllers = controllers = AwsControllers(cluster, self.eks.security_group)
        controllers.add_load_balancer("shop/web")
        controllers.add_load_balancer("shop/api", network=True)
        controllers.settle()
        assert len(self.load_balancers()) == 2

    def load_balancers(self):
        classic = self._aws.client("elb").describe_load_balancers()["LoadBalancerDescriptions"]
        return [*classic, *self._aws.client("elbv2").describe_load_balancers()["LoadBalancers"]]

    def delete_the_cluster(self):
        self._controllers.stop()
        self.eks.cloud.delete("instance", self._worker)
        self.eks.delete()

    def our_step(self):
        flags = "--keep-control-plane", "--yes", "--timeout", "2m"
        result = self._teardown("delete", self.eks.target, *flags, env=self.eks.keys)
        assert (result.exit_code, self.load_balancers()) == (0, []), result

    def destroy_all(self):
        code, output = self.tofu.destroy()
        assert (code, self.tofu.resources()) == (0, set()), output
        assert self.eks.cloud.vpc_id not in {vpc["VpcId"] for vpc in self._aws.client("ec2").describe_vpcs()["Vpcs"]}


def test_a_destroy_that_the_load_balancers_stopped_succeeds_after_our_step(sandbox, teardown):
    stack = Stack(sandbox, teardown)
    stack.delete_the_cluster()

    code, output = stack.tofu.destroy()
    assert (code, "DependencyViolation" in output) == (1, True), output
    assert stack.tofu.resources() == {"aws_vpc", "aws_subnet", "aws_internet_gateway"}

    stack.our_step()
    stack.destroy_all()
    stack.our_step()


def test_after_our_step_on_the_living_cluster_the_first_destroy_succeeds(sandbox, teardown):
    stack = Stack(sandbox, teardown)

    stack.our_step()
    assert stack.eks.item.described["status"] == "ACTIVE"

    stack.delete_the_cluster()
    stack.destroy_all()
