"""From a context whose cluster is gone to the command that cleans up after it."""

import shlex

import pytest
import yaml

from kube_teardown.kube import kubeconfig
from kube_teardown.options import Options
from kube_teardown.spec import AwsSpec
from kube_teardown.systems.aws.command import clean_up_command

TOKEN = ["--region", "us-east-1", "eks", "get-token", "--cluster-name", "Shop_1"]


def write(folder, name="it", server="https://127.0.0.1:1", user=None):
    document = {
        "clusters": [{"name": name, "cluster": {"server": server}}],
        "users": [{"name": "me", "user": user or {}}],
        "contexts": [{"name": "old", "context": {"cluster": name, "user": "me"}}],
    }
    (folder / "config").write_text(yaml.safe_dump(document))
    return str(folder / "config")


def plugin(arguments, **variables):
    return {"user": {"exec": {"args": arguments, "env": [{"name": k, "value": v} for k, v in variables.items()]}}}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, "teardown delete aws/REGION/NAME"),
        ({"name": "shop.eu-west-1.eksctl.io"}, "teardown delete aws/eu-west-1/shop"),
        (
            {"name": "arn:aws:eks:eu-west-1:123456789012:cluster/shop", **plugin(TOKEN)},
            "teardown delete aws/eu-west-1/shop --aws-account 123456789012",
        ),
        (plugin(TOKEN, AWS_PROFILE="ci"), "AWS_PROFILE=ci teardown delete aws/us-east-1/Shop_1"),
        (
            {"server": "https://AB12.gr7.eu-west-1.eks.amazonaws.com", **plugin(TOKEN)},
            "teardown delete aws/eu-west-1/Shop_1",
        ),
        (plugin(["token", "-i", "shop"], AWS_REGION="eu-west-1"), "teardown delete aws/eu-west-1/shop"),
        (plugin(["--cluster-name=a; b"], AWS_SECRET_ACCESS_KEY="hunter2"), "teardown delete aws/REGION/NAME"),
        ({"user": {"exec": "malformed"}}, "teardown delete aws/REGION/NAME"),
    ],
)
def test_the_command_is_filled_in_from_the_kubeconfig(tmp_path, entry, expected):
    assert clean_up_command(kubeconfig.hints(write(tmp_path, **entry), "old"), Options()) == expected


def test_what_the_user_has_typed_comes_first(tmp_path):
    hints = kubeconfig.hints(write(tmp_path, "shop.eu-west-1.eksctl.io"), "old")
    options = Options(aws=AwsSpec(region="us-east-2", cluster_name="ci", vpc_id="vpc-1"), keep_volumes=True)
    assert clean_up_command(hints, options) == "teardown delete aws/us-east-2/ci --aws-vpc vpc-1 --keep-volumes"
    options = Options(cloud="auto", cloud_expected={"accountId": "123456789012"})
    assert clean_up_command(hints, options) == "teardown delete aws/eu-west-1/shop --aws-account 123456789012"


def test_a_dead_contexts_message_gives_the_command_that_cleans_up(sandbox, teardown, closed_port, tmp_path):
    cloud = sandbox.aws.cloud("shop")
    cloud.create("load-balancer", "shop/web")
    disk = cloud.create("disk", "data")
    path = write(tmp_path, f"arn:aws:eks:{cloud.region}:{cloud.account_id}:cluster/shop", closed_port)

    result = teardown("delete", "context/old", "--kubeconfig", path, "--yes", "--workload-gone")
    assert (result.exit_code, f"cannot reach {closed_port}" in result.report["message"]) == (3, True)

    keys = {"AWS_ACCESS_KEY_ID": cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": cloud.secret_access_key}
    result = teardown(*shlex.split(result.report["message"].partition("what it left: teardown")[2]), "--yes", env=keys)
    assert (result.exit_code, result.report["outcome"], cloud.inventory()) == (0, "deleted", [("disk", disk)])
