"""`--cloud`: the cluster itself shows its region, account, name and VPC, or the run says why it does not."""

import json

import pytest

from kube_teardown.sandbox.clouds.aws.managed import MANAGED
from kube_teardown.sandbox.garden import Garden
from kube_teardown.sandbox.standins.nodes import new_node
from tests.support.aws import under_the_released_policy
from tests.support.eks import eks_cluster
from tests.support.machines import with_cluster_api
from tests.support.seen import left, says, writes
from tests.support.setups import on_aws

pytestmark = pytest.mark.without_prefect
AUTO = "--cloud", "auto"


def keys_of(cluster):
    return {"AWS_ACCESS_KEY_ID": cluster.cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": cluster.cloud.secret_access_key}


def found_by(result):
    """Where the plan's `cloud` looked."""
    assert result.exit_code == 0, result
    (line,) = (note for note in result.step("cloud")["notes"] if " in AWS account " in note)
    return line.partition(":")[0]


def place_of(cluster):
    cloud = cluster.cloud
    return f"Looked for {cluster.name} in AWS account {cloud.account_id}, {cloud.region}, {cloud.vpc_id}"


def test_what_the_nodes_show_is_stored_so_that_a_later_run_needs_neither_them_nor_the_option(sandbox, teardown):
    cluster = on_aws(sandbox, "context")
    cloud, env = cluster.cloud, keys_of(cluster)
    orphan, namesakes = (each.create("load-balancer", "old/web") for each in (cloud, sandbox.aws.cloud("ci-1")))
    cluster.add_load_balancer("shop/web", stuck=True)
    under_the_released_policy(sandbox.aws)

    without = teardown("plan", cluster.target, env=env)
    assert says(without.step("preflight")["notes"], "run on AWS", "--cloud auto")
    assert not [call for call in sandbox.aws.calls if call.access_key_id == cloud.access_key_id]

    flags = *AUTO, "--aws-account", cloud.account_id
    assert teardown.start("delete", cluster.target, "--yes", *flags, env=env).time_out_at("finalizer").exit_code == 3
    stored = {"region": cloud.region, "clusterName": "ci-1", "accountId": cloud.account_id, "vpcId": cloud.vpc_id}
    assert json.loads(cluster.record()["data"]["spec"]) == {"cloud": {"aws": stored}}

    (node,) = cluster.workload.list("Node")
    cluster.workload.delete("Node", node["metadata"]["name"])
    cluster.add_node("nameless")
    assert found_by(teardown("plan", cluster.target, *flags, env=env)) == place_of(cluster)
    other = teardown("plan", cluster.target, *AUTO, "--aws-cluster-name", "ci-2", env=env)
    assert (other.exit_code, "the record decides" in other.output) == (2, True)

    cluster.unstick("shop/web")
    assert teardown("delete", cluster.target, "--yes", env=env).exit_code == 0
    assert {orphan, namesakes} & sandbox.aws.ids() == {namesakes}
    assert left(cluster) == left(cluster, "instance") != []


def test_evidence_that_is_missing_or_points_elsewhere_is_refused_before_any_write(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", aws=True)
    cloud, plane = cluster.cloud, cluster.workload
    elsewhere, another = sandbox.aws.cloud("ci-1"), {"kubernetes.io/cluster/ci-2": "owned"}
    ours, second, untagged, odd, apart = (
        cloud.provider_id(part.network.instance(tags))
        for part, tags in (
            (cloud, cloud.owned),
            (cloud, another),
            (cloud, {}),
            (cloud, {"KubernetesCluster": "ci-*"}),
            (elsewhere, cloud.owned),
        )
    )
    unknown = cloud.provider_id("i-0123456789abcdef0")

    def run(command, provider_ids, *flags, labels=None):
        for number, provider_id in enumerate(provider_ids):
            plane.create(new_node(f"node-{number}", provider_id, labels))
        result = teardown(*command, cluster.target, *(flags or AUTO), env=keys_of(cluster))
        for number in range(len(provider_ids)):
            plane.delete("Node", f"node-{number}")
        return result

    for words, provider_ids, *flags in (
        ("no Node with a provider ID", [""]),
        ("provider is hcloud, and only aws, gcp, azure are supported", ["hcloud://1"]),
        ("provider is hcloud, not aws", ["hcloud://1"], "--cloud", "aws"),
        ("several providers: aws, azure", [ours, "azure:///node"]),
        ("no Node shows its region", ["aws:////i-0a1b"]),
        ("several regions: eu-central-1, us-west-2", [ours, "aws:///us-west-2-lax-1a/i-0a1b"]),
        (f"are not in eu-central-1 of the AWS account {cloud.account_id}", [unknown]),
        ("span accounts", [ours, unknown]),
        ("several names: ci-1, ci-2", [ours, second]),
        ("several VPCs", [ours, apart]),
        ("no tag on its instances names a cluster", [untagged], *AUTO, "--aws-cluster-name", "ci-1"),
        ("cluster_name is not valid", [odd]),
        ("name is given as ci-2, but the cluster shows ci-1", [ours], *AUTO, "--aws-cluster-name", "ci-2"),
        ("region is given as us-west-2", [ours], *AUTO, "--aws-region", "us-west-2"),
        (f"VPC is given as {elsewhere.vpc_id}", [ours], *AUTO, "--aws-vpc", elsewhere.vpc_id),
        ("not 123456789012", [ours], *AUTO, "--aws-account", "123456789012"),
        ("because of --workload-gone", [ours], *AUTO, "--workload-gone"),
    ):
        result = run(["delete", "--yes"], provider_ids, *flags)
        assert (result.exit_code, says([result.report["message"]], words, "--aws-*")) == (4, True), words

    assert "virtual cluster" in run(["plan"], [ours], labels={"vcluster.loft.sh/fake-node": "true"}).output
    assert found_by(run(["plan"], [ours, second, ""], *AUTO, "--aws-cluster-name", "ci-1")) == place_of(cluster)
    assert not writes(sandbox)


def test_several_targets_are_each_placed_and_a_record_decides_for_itself(sandbox, teardown):
    first = on_aws(sandbox, "context")
    second = sandbox.cluster("ci-2", "context", aws=True, plane=sandbox.neighbour)
    second.add_machines(1)
    orphans = {each.cloud.create("load-balancer", "old/web") for each in (first, second)}

    result = teardown("delete", first.target, second.target, "--yes", "--cloud", "aws", env=keys_of(first))

    assert (result.exit_code, orphans & sandbox.aws.ids()) == (0, set())
    named, unnamed = sandbox.cluster("ci-3", aws=True, own_identity=True), sandbox.cluster("ci-4", own_identity=True)
    assert "cannot place" not in teardown("plan", named.target, *AUTO).output
    assert "names no cloud, and the record decides" in teardown("plan", unnamed.target, *AUTO).output


def test_a_cluster_api_cluster_is_placed_by_its_workloads_nodes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", aws=True)
    with_cluster_api(cluster).add_deployment(1)

    assert found_by(teardown("plan", "cluster-api/fleet/ci-1", *AUTO, env=keys_of(cluster))) == place_of(cluster)


def test_a_shoot_is_placed_by_its_workloads_nodes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", aws=True)
    garden = Garden(cluster, technical_id="ci-1")
    worker = cluster.cloud.network.instance({"kubernetes.io/cluster/ci-1": "1", "kubernetes.io/role/node": "1"})
    cluster.workload.patch("Node", "worker", {"spec": {"providerID": cluster.cloud.provider_id(worker)}})

    assert found_by(teardown("plan", garden.target, *AUTO, env=keys_of(cluster))) == place_of(cluster)


def test_eks_is_placed_with_no_node_on_fargate_and_in_auto_mode_and_is_itself_left_alone(sandbox, teardown, tmp_path):
    eks = eks_cluster(sandbox)
    cluster, cloud, faults = eks.cluster, eks.cloud, sandbox.aws.faults
    sandbox.aws.client("eks").create_cluster(name="A-decoy", roleArn="role", resourcesVpcConfig={})

    def run(context, *command):
        (tmp_path / "config").write_text(eks.kubeconfig(context))
        return teardown(*command, f"context/{context}", *AUTO, "--kubeconfig", str(tmp_path / "config"), env=eks.keys)

    arn, decoy = (f"arn:aws:eks:{cloud.region}:{cloud.account_id}:cluster/{name}" for name in (eks.name, "A-decoy"))
    assert found_by(planned := run(decoy, "plan")) == place_of(cluster)
    assert not says(planned.report["not_checked"], "this cluster's name")

    assert found_by(teardown("plan", eks.target, *AUTO, env=eks.keys)) == place_of(cluster)

    eks.add_fargate_profile()
    assert found_by(run("alias", "plan")) == place_of(cluster)
    assert "no EKS cluster in eu-central-1" in teardown("plan", cluster.target, *AUTO, env=eks.keys).output
    faults.denied = {"eks:ListClusters"}
    assert found_by(run(arn, "plan")) == place_of(cluster)
    assert ((denied := run("alias", "plan")).exit_code, "eks:ListClusters" in denied.output) == (3, True)

    self_managed = cloud.network.instance(cloud.owned)
    cluster.workload.create(new_node(self_managed, cloud.provider_id(self_managed)))
    assert "virtual cluster inside that one" in teardown("plan", cluster.target, *AUTO, env=eks.keys).output

    hidden = cloud.network.instance({"eks:eks-cluster-name": eks.name, MANAGED: "eks"})
    cluster.workload.create(new_node(hidden, cloud.provider_id(hidden)))
    assert found_by(run("alias", "plan")) == place_of(cluster)
    assert "virtual cluster inside that one" in teardown("plan", cluster.target, *AUTO, env=eks.keys).output

    workers, orphan = eks.add_node_group(), cloud.create("load-balancer", "old/web")
    before, faults.denied = sandbox.aws.ids(), {"eks:*"}
    assert ((denied := run("alias", "delete", "--yes")).exit_code, "eks:DescribeCluster" in denied.output) == (3, True)
    faults.denied = set()
    assert run("alias", "delete", "--yes").exit_code == 0
    assert {*workers, hidden, eks.security_group} <= sandbox.aws.ids()
    assert {id for id in before - sandbox.aws.ids() if not id.startswith("eni-")} == {orphan}
    assert eks.exists
    assert {each.described["status"] for each in (eks.item, *eks.item.parts.values())} == {"ACTIVE"}
