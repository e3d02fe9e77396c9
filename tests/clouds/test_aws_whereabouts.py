"""The hints from which `--cloud` takes a region and a name, where the cluster has no instance."""

import pytest

from kube_teardown.clouds.aws.hints import hinted
from kube_teardown.clouds.aws.whereabouts import region_in
from kube_teardown.clouds.sighting import Sighting
from kube_teardown.kube.core import Node
from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.kube.transport import Server


def sighting(provider_id="", label="", url="https://127.0.0.1", words=()):
    metadata = {"name": "node", "labels": {"topology.kubernetes.io/region": label}}
    node = Node.model_validate({"metadata": metadata, "spec": {"providerID": provider_id}})
    return Sighting([node], Server(url), Hints(tuple(words[:1]), url, tuple(words), {}), {})


@pytest.mark.parametrize(
    ("seen", "region"),
    [
        ({"provider_id": "aws:///us-gov-west-1a/i-0a"}, "us-gov-west-1"),
        ({"provider_id": "aws://us-east-1-wl1-bos-wlz-1/i-0a", "label": "eu-west-1"}, "us-east-1"),
        ({"provider_id": "aws:///eu-west-1b/0a1b-2c3d/fargate-ip-10-0-0-1.eu-west-1.compute.internal"}, "eu-west-1"),
        ({"provider_id": "eks-hybrid:///eu-west-1/shop/mi-0a"}, "eu-west-1"),
        ({"provider_id": "aws:////i-0a", "label": "eu-west-1"}, "eu-west-1"),
        ({"label": "eu-west-1"}, None),
        ({"url": "https://AB12.gr7.eu-west-1.eks.amazonaws.com", "words": ["--region", "us-east-1"]}, "eu-west-1"),
        ({"url": "https://ab12.yl4.cn-north-1.eks.amazonaws.com.cn"}, "cn-north-1"),
        ({"url": "https://ab12.eu-west-1.api.aws"}, "eu-west-1"),
        ({"url": "https://ab12.eu-west-1.api.aws.example.com"}, None),
        ({"words": ["--region=eu-west-1"]}, "eu-west-1"),
        ({"words": ["--region", "example.com/"]}, None),
    ],
)
def test_the_region_comes_from_the_nodes_then_the_host_then_the_kubeconfig(seen, region):
    assert region_in(sighting(**seen)) == region


@pytest.mark.parametrize(
    "words",
    [
        ["arn:aws-cn:eks:cn-north-1:123456789012:cluster/Shop_1"],
        ["me@example.com@Shop_1.cn-north-1.eksctl.io"],
        ["alias", "--region", "cn-north-1", "eks", "get-token", "--cluster-name", "Shop_1"],
        ["alias", "token", "-i", "Shop_1", "--token", "secret"],
    ],
)
def test_a_name_is_read_as_the_aws_cli_and_eksctl_write_it(words):
    assert hinted(sighting(words=words).hints, "name") == ["Shop_1"]
