"""What would stop a later step is met in `preflight`, while the cluster is whole."""

from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.standins import cluster_api
from kube_teardown.sandbox.tke import Tke
from tests.support import rbac
from tests.support.direct import run_directly, running
from tests.support.machines import plan, tear_down, with_cluster_api
from tests.support.records import deleted_by_hand
from tests.support.seen import annotate, disk_of, dry_runs, left, rows, says, stays, writes
from tests.support.setups import CLAIM, deny, mark, on_aws, own, paste

CLUSTER = cluster_api.CLUSTER, "fleet/ci-1"
SKIP_DRAIN = "machine.cluster.x-k8s.io/exclude-node-draining"
AWS_CLUSTER = "AWSCluster", "fleet/ci-1"


def under_cluster_api(sandbox, topology=False):
    cluster = sandbox.cluster("ci-1")
    system = with_cluster_api(cluster, topology)
    system.add_deployment(1)
    sandbox.management.create(new("infrastructure.cluster.x-k8s.io/v1beta2", *AWS_CLUSTER))
    ref = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSCluster", "name": "ci-1"}
    sandbox.management.patch(*CLUSTER, {"spec": {"infrastructureRef": ref}})
    return cluster, system.target


def remedy_of(report):
    assert report.exit_code == 4, report.message
    (blocker,) = report.step("preflight").blockers
    return blocker.remedy


def test_a_policy_against_deleting_the_cluster_is_met_before_anything_goes(sandbox):
    cluster, target = under_cluster_api(sandbox)
    cluster.add_claim("shop/data")
    before = left(cluster)
    deny(sandbox.management, *CLUSTER, "ask the platform team")

    report = tear_down(sandbox, target)

    assert (report.exit_code, writes(sandbox), left(cluster)) == (4, [], before)
    assert "ask the platform team" in report.message
    tried = [r for r in dry_runs(sandbox) if r.verb == "delete"]
    assert {r.resource for r in tried} >= {"clusters", "machines", "persistentvolumeclaims", "pods"}
    assert all("dryRun=All" in r.uri and r.body["dryRun"] == ["All"] for r in tried)


def test_the_sample_reaches_each_namespace_and_the_one_object_that_differs(cluster):
    for number in range(12):
        cluster.add_load_balancer(f"shop/web-{number}", wait=False)
    cluster.add_load_balancer("shop/z", wait=False)
    cluster.add_load_balancer("team/web", wait=False)
    cluster.settle()
    cluster.workload.patch("Service", "shop/z", {"metadata": {"labels": {"tier": "gold"}}})
    allowed = "oldObject.metadata.namespace != 'team' && !has(oldObject.metadata.labels)"
    deny(cluster.workload, "Service", "shop/z", "no", allowed=allowed)

    report = run_directly(cluster)

    assert sorted(map(str, report.step("preflight").blockers)) == ["Service shop/z", "Service team/web"]
    assert len([r for r in dry_runs(cluster.sandbox) if r.resource == "services"]) < 14


def test_a_denial_that_an_earlier_step_lifts_is_no_refusal(sandbox):
    cluster, target = under_cluster_api(sandbox, topology=True)
    management = sandbox.management
    deny(management, *CLUSTER, "no", allowed="!has(oldObject.spec.topology.workers)")
    deny(
        management,
        cluster_api.MACHINE,
        "fleet/ci-1-md-0",
        "no",
        allowed=f"request.name == 'ci-1-cp' || oldObject.metadata.?annotations['{SKIP_DRAIN}'].hasValue()",
    )
    cluster.add_load_balancer("shop/web")
    cluster.add_credentials_request("shop/user")
    while_it_exists = {"paramRef": {"name": "web", "namespace": "shop", "parameterNotFoundAction": "Allow"}}
    param = {"paramKind": {"apiVersion": "v1", "kind": "Service"}}
    deny(cluster.workload, "CredentialsRequest", "shop/user", "no", policy=param, binding=while_it_exists)

    report = tear_down(sandbox, target)

    assert (report.exit_code, left(cluster)) == (0, [])
    assert len([note for note in report.step("preflight").notes if "the teardown removes first" in note]) == 3


def test_a_server_that_may_ignore_a_dry_run_gets_none(sandbox):
    cluster = sandbox.cluster("ci-1")
    Tke(cluster).add_machine("mc-a", "10.0.0.1")

    report = run_directly(cluster)

    assert report.exit_code == 0
    assert not [r for r in dry_runs(sandbox) if r.group == "platform.tkestack.io"]
    assert says(report.not_checked, "machines.platform.tkestack.io", "dry run")


def test_a_service_with_deletion_protection_is_refused_until_that_is_lifted(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    key, other = "service.beta.kubernetes.io/aws-load-balancer-attributes", "access_logs.s3.prefix=a b;$(id)"
    mark(cluster.workload, "Service", "shop/web", {key: f"{other},deletion_protection.enabled=true"})
    refused = plan(cluster.sandbox, cluster.target)
    assert (refused.exit_code, refused.cause) == (4, "protected")
    assert plan(cluster.sandbox, cluster.target, keep_load_balancers=True).exit_code == 0

    remedy = remedy_of(run_directly(cluster))

    assert not writes(cluster.sandbox)
    paste(cluster.sandbox, remedy, "If it should go: ")
    annotations = cluster.workload.get("Service", "shop/web")["metadata"]["annotations"]
    assert annotations[key] == f"{other},deletion_protection.enabled=false"
    assert (run_directly(cluster).exit_code, left(cluster)) == (0, [])


def test_what_is_protected_in_aws_is_refused_until_each_remedy_is_carried_out(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/ledger", retain=True)
    (balancer,), (first, second), disk = (
        left(cluster, "load-balancer"),
        left(cluster, "instance"),
        disk_of(cluster, "shop/ledger"),
    )
    ec2, protection = sandbox.aws.client("ec2"), [{"Key": "deletion_protection.enabled", "Value": "true"}]
    sandbox.aws.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=balancer, Attributes=protection)
    ec2.modify_instance_attribute(InstanceId=first, DisableApiTermination={"Value": True})
    ec2.attach_volume(VolumeId=disk, InstanceId=second, Device="/dev/sdf")
    mapping = {"DeviceName": "/dev/sdf", "Ebs": {"DeleteOnTermination": True}}
    ec2.modify_instance_attribute(InstanceId=second, BlockDeviceMappings=[mapping])

    report = run_directly(cluster)

    blockers = {blocker.name: blocker for blocker in report.step("preflight").blockers}
    assert (report.exit_code, writes(sandbox), set(blockers)) == (4, [], {balancer, first, second})
    assert f"ending it would delete {disk}" in blockers[second].reason
    for blocker in blockers.values():
        paste(sandbox, blocker.remedy, ":  ")
    assert (run_directly(cluster).exit_code, left(cluster)) == (0, [disk])


def test_without_a_cloud_the_plan_says_that_protection_in_aws_was_not_read(cluster):
    cluster.add_ingress("shop/front")
    assert says(plan(cluster.sandbox, cluster.target).not_checked, "deletion protection that was set in AWS")


def test_a_pause_on_anything_that_the_end_depends_on_is_refused(sandbox):
    _, target = under_cluster_api(sandbox)
    paused = [AWS_CLUSTER, (cluster_api.DEPLOYMENT, "fleet/ci-1-md"), (cluster_api.MACHINE, "fleet/ci-1-cp")]
    for each in paused:
        mark(sandbox.management, *each, {"cluster.x-k8s.io/paused": ""})
    mark(
        sandbox.management,
        cluster_api.MACHINE,
        "fleet/ci-1-md-0",
        {"pre-drain.delete.hook.machine.cluster.x-k8s.io/a": ""},
    )

    report = tear_down(sandbox, target)

    blockers = report.step("preflight").blockers
    assert (report.exit_code, writes(sandbox), len(blockers)) == (4, [], len(paused))
    for blocker in blockers:
        paste(sandbox, blocker.remedy, "If it should go: ")
    planned = plan(sandbox, target)
    assert (planned.exit_code, says(planned.step("nodes").notes, "pre-drain.delete.hook")) == (0, True)


def test_the_aws_providers_collector_must_be_off_where_a_load_balancer_is_kept(sandbox):
    cluster, target = under_cluster_api(sandbox)
    cluster.add_load_balancer("shop/web")
    assert plan(sandbox, target).exit_code == 0
    annotate(cluster.workload, "Service", "shop/web", keep="true")

    remedy = remedy_of(tear_down(sandbox, target))

    assert not writes(sandbox)
    paste(sandbox, remedy, "Switch that off: ")
    report = tear_down(sandbox, target)
    assert (report.exit_code, says(report.step("control-plane").notes, "VPC")) == (0, True)


def test_a_hook_that_would_be_asked_too_late_is_refused_unless_vetoes_are_deferred(sandbox, teardown):
    cluster, target = under_cluster_api(sandbox, topology=True)
    status = {"handlers": [{"name": "backup.ours", "requestHook": {"hook": "BeforeClusterDelete"}}]}
    elsewhere = {"namespaceSelector": {"matchLabels": {"team": "other"}}}
    sandbox.management.create(
        new("runtime.cluster.x-k8s.io/v1beta2", "ExtensionConfig", "ours", spec=elsewhere, status=status)
    )
    assert plan(sandbox, target).exit_code == 0
    sandbox.management.patch("ExtensionConfig", "ours", {"spec": {"namespaceSelector": None}})

    remedy = remedy_of(tear_down(sandbox, target))

    assert not writes(sandbox)
    result = teardown("delete", target, "--yes", remedy.partition("run again with: ")[2])
    assert (result.exit_code, left(cluster)) == (0, [])


def test_under_the_roles_of_the_release_before_a_check_is_named_and_a_safeguard_is_not_skipped(cluster, tmp_path):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web")
    for name in ("of-the-service", "of-the-pod"):
        cluster.add_claim(f"shop/{name}", pod=name == "of-the-pod")
        annotate(workload, CLAIM, f"shop/{name}", keep="true")
    workload.create(new("v1", "Secret", "shop/link"))
    own(workload, ("Secret", "shop/link"), ("Service", "shop/web"))
    own(workload, (CLAIM, "shop/of-the-service"), ("Secret", "shop/link"))
    own(workload, (CLAIM, "shop/of-the-pod"), ("Pod", "shop/of-the-pod"))
    kubeconfig = str(rbac.confine(cluster, tmp_path, folder_of_roles=rbac.RELEASED)["KUBECONFIG"])

    refused = run_directly(cluster, kubeconfig=kubeconfig)
    assert (refused.exit_code, "cannot patch" in refused.message) == (4, True)
    workload.patch(CLAIM, "shop/of-the-pod", {"metadata": {"ownerReferences": None}})
    report = run_directly(cluster, kubeconfig=kubeconfig)

    assert (report.exit_code, "Service shop/web" in rows(report, "delete")) == (0, True)
    assert stays(workload, CLAIM, "shop/of-the-service")
    for permission in ("list and watch statefulsets.apps", "get apiservices", "create and patch leases"):
        assert says(report.not_checked, permission)


def test_a_step_that_runs_alone_is_refused_for_what_stands_against_a_later_one(cluster):
    cluster.add_load_balancer("shop/web")
    deleted_by_hand(cluster)
    annotate(cluster.workload, "MachineDeployment", "kube-system/pool-1", protect="true")

    assert plan(cluster.sandbox, cluster.target, step="load-balancers").exit_code == 4
    assert (run_directly(cluster, step="load-balancers").exit_code, writes(cluster.sandbox)) == (4, [])


def test_a_tag_that_is_added_during_a_run_stops_it_before_the_nodes(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web", stuck=True)
    (instance,) = left(cluster, "instance")

    with running(cluster) as run:
        run.until_done("volumes")
        tags = [{"Key": "kube-teardown.dev/keep", "Value": "true"}]
        sandbox.aws.client("ec2").create_tags(Resources=[instance], Tags=tags)
        cluster.unstick("shop/web")
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (4, [instance])
    assert "goes with its machine" in report.message
