"""The target `aws/`, and the search behind `scan`. They must agree on who lives, and on what would be deleted."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from moto.ec2.models import ec2_backends

from kube_teardown.cli.main import teardown
from kube_teardown.clouds.aws import life
from kube_teardown.clouds.aws.credentials import client_for
from kube_teardown.clouds.aws.search import search
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.scan import DeadClusterReport
from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.gate.plan import plan
from kube_teardown.gate.status import status
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.clouds.aws.access import ADMIN
from kube_teardown.sandbox.clouds.aws.calls import AwsError
from kube_teardown.spec import AwsSpec
from kube_teardown.targets import lookup, release
from tests.support import dead
from tests.support.aws import KEEP, attach, find, keep_tags, under_the_released_policy
from tests.support.dead import DRIVERS, controllers
from tests.support.direct import new_run, perform_all
from tests.support.seen import says

REGION = "eu-central-1"


@pytest.fixture(autouse=True)
def user(account, chain):
    """A user whose credentials have the published policy."""
    policy = json.loads((Path(__file__).parents[2] / "deploy" / "aws-policy.json").read_text())
    account.faults.allowed = {action for statement in policy["Statement"] for action in statement["Action"]}


def options(name, vpc=None, **chosen):
    return Options(aws=vpc and AwsSpec(region=REGION, cluster_name=name, vpc_id=vpc), timeout="30s", **chosen)


def opened(name, **chosen):
    return lookup.open_cluster(f"aws/{REGION}/{name}", options(name, **chosen))


def delete(name, after_turn=lambda names: None, **chosen):
    with new_run(f"aws/{REGION}/{name}", options(name, **chosen)) as run:
        return perform_all(run, after_turn)


def scan(min_age=0):
    return search(client_for(AwsSpec(region=REGION, cluster_name="any"), None, RunContext()), REGION, min_age)


def verdicts(rows):
    return {row.name: (row.action, row.reason) for row in rows}


def ours_of(account):
    return [call for call in account.calls if call.access_key_id != ADMIN]


def writes(account):
    return [call.action for call in ours_of(account) if not call.operation.startswith(("Describe", "List", "Get"))]


def test_of_an_account_only_the_dead_are_found_and_only_they_are_deleted(account):
    running, stopped, nodeless, renamed = map(account.cloud, ("running", "stopped", "nodeless", "renamed"))
    for cloud in (running, stopped, nodeless):
        dead.balance(cloud, controllers(cloud.cluster_name))
        cloud.create("disk", "data")
    running.create("instance", "node")
    account.client("ec2").stop_instances(InstanceIds=[stopped.create("instance", "node")])
    dead.eks_cluster(nodeless)
    dead.balance(renamed, controllers("alias"), renamed.create("instance", "node"))
    (namesake := account.cloud("running")).create("load-balancer", "shop/web")

    broken, disks, eks, twin, other_twin = map(account.cloud, ("broken", "disks", "eks", "twin", "twin"))
    going = {*broken.leave_leftovers().values(), *dead.left_by_eks(eks).values()}
    ended = broken.create("instance", "node")
    going |= {dead.classic(broken, ended), *dead.balance(broken, controllers("broken"), "10.0.200.1")}
    broken.delete("instance", ended)
    going |= {twin.create("load-balancer", "shop/web"), other_twin.create("load-balancer", "shop/web")}
    staying = {disks.create("disk", "data"), twin.create("disk", "data")}
    staying.add(disks.network.snapshot(disks.owned, min(staying)))
    account.page_by(3)
    before = account.ids()

    result = CliRunner().invoke(teardown, f"scan aws --region {REGION} --min-age 0 -o json", catch_exceptions=False)

    found = sorted(map(DeadClusterReport.model_validate_json, result.stdout.splitlines()), key=lambda r: r.command)
    assert [report.cluster for report in found] == ["broken", "disks", "eks", "twin", "twin"]
    rows = [row for report in found for row in report.resources]
    going |= {row.name for row in rows if row.kind == "SecurityGroupRule"}
    assert sorted(row.name for row in rows) == sorted(going | staying)
    assert (result.exit_code, {report.account for report in found}) == (0, {account.account_id})
    assert says(result.stderr.splitlines(), "several VPCs", "such as running")
    account.page_by(1000)
    for name in ("running", "stopped", "nodeless", "renamed", "alias"):
        report = delete(name, delete_orphan_disks=True)
        assert (report.exit_code, report.step("preflight").state, "alive" in report.message) == (4, "blocked", True)
    assert plan(opened("running", vpc=namesake.vpc_id)).exit_code == 4
    assert "--aws-vpc" in plan(opened("twin")).message
    assert (writes(account), account.ids()) == ([], before)

    given = [{"vpc": report.command.partition(" --aws-vpc ")[2] or None} for report in found]
    assert [each["vpc"] for each in given] == [None, None, None, *sorted((twin.vpc_id, other_twin.vpc_id))]
    for report, chosen in zip(found, given, strict=True):
        planned = plan(opened(report.cluster, **chosen))
        assert verdicts(report.resources).items() <= verdicts(planned.step("cloud").resources).items()
        assert all(says(lines, "hibernated") for lines in (planned.not_checked, report.not_checked))
    for report, chosen in zip(found, given, strict=True):
        assert delete(report.cluster, **chosen).exit_code == 0
    assert (
        {id for id in before - account.ids() if not id.startswith(("eni-", "sgr-"))} <= going <= before - account.ids()
    )
    assert set(scan().resources) == staying


def test_each_sign_of_life_is_a_refusal_and_hides_the_name_from_the_search(account):
    names = ("group", "behind", "disk", "classic", "pod", "peered", "untagged", "cni", "scaler")
    clouds = {name: account.cloud(name) for name in names}
    stranger = clouds["pod"].network.instance({})
    signs = {"group": dead.empty_group(clouds["group"], clouds["group"].owned)}
    group = dead.balance(clouds["behind"], controllers("behind"))[1]
    signs["behind"] = dead.empty_group(clouds["behind"], {}, TargetGroupARNs=[group])
    signs["disk"] = clouds["disk"].create("disk", "moved")
    attach(account, signs["disk"], stranger)
    signs["classic"] = dead.classic(clouds["classic"], stranger)
    signs["pod"] = dead.address_of(clouds["pod"], dead.attached_interface(clouds["pod"], stranger))
    dead.balance(clouds["pod"], controllers("pod"), signs["pod"])
    signs["peered"] = dead.balance(clouds["peered"], controllers("peered"), "172.16.0.9")[1]
    signs["untagged"] = dead.balance(clouds["untagged"], controllers("untagged"), stranger, group_tags={})[1]
    node = clouds["cni"].network.instance({})
    signs["cni"] = dead.attached_interface(clouds["cni"], node, {"cluster.k8s.amazonaws.com/name": "cni"})
    signs["scaler"] = clouds["scaler"].network.instance({"k8s.io/cluster-autoscaler/scaler": "owned"})
    for cloud in clouds.values():
        cloud.network.disk(cloud.owned)
    # The same address is free in this VPC, and in use in another.
    free = account.cloud("free")
    account.client("ec2").create_network_interface(SubnetId=free.network.subnet_id, PrivateIpAddress=signs["pod"])
    dead.balance(free, controllers("free"), signs["pod"])

    for name, sign in signs.items():
        report = plan(opened(name))
        assert (name, report.exit_code, sign in report.message) == (name, 4, True)
    assert [report.cluster for report in scan().reports] == ["free"]


def test_a_read_that_fails_is_never_taken_for_absence(account, ours, connect):
    dead.balance(ours, controllers("ci-1"))
    ours.network.group(ours.owned, "k8s-elb-")
    cloud, needed = connect(), set()

    for look in (lambda: cloud.locate(Evidence(is_dead=True)), lambda: search(cloud.client, REGION)):
        account.calls.clear()
        account.faults.denied = set()
        assert look()
        for action in {call.action for call in ours_of(account)}:
            account.faults.denied = {action}
            needed.add(action)
            with pytest.raises(BlockedError, match=action):
                look()
    assert {*life.ACTIONS, "elasticloadbalancing:DescribeTargetHealth"} <= needed

    account.faults.denied = set()
    under_the_released_policy(account)
    for report in (plan(opened("ci-1")), delete("ci-1")):
        assert (report.exit_code, "Allow eks:DescribeCluster" in report.steps[0].blockers[0].remedy) == (3, True)
    assert (status(opened("ci-1")).outcome, writes(account)) == ("blocked", [])


def test_only_ekss_own_answer_shows_that_it_has_no_such_cluster(account, ours, monkeypatch):
    def lose(call):
        if call.service == "eks":
            raise AwsError("NotFoundException", "No such route.", 404)

    monkeypatch.setattr(account.faults, "check", lose)
    report = plan(opened("ci-1"))
    assert (report.exit_code, "did not say" in report.message) == (3, True)


def test_a_cluster_that_comes_to_life_stops_the_run_at_its_next_look(account, ours):
    balancer, group = dead.balance(ours, controllers("ci-1"))

    def come_to_life(call):
        if call.operation == "DeleteLoadBalancer":
            ours.create("instance", "node")

    account.faults.after_call.append(come_to_life)
    assert (delete("ci-1").exit_code, {balancer, group} & account.ids()) == (4, {group})

    other = account.cloud("ci-2")
    other.create("load-balancer", "shop/web")
    report = delete("ci-2", lambda names: names == ["nodes"] and dead.eks_cluster(other))
    assert (report.exit_code, "eks/eu-central-1/ci-2" in report.message, len(other.inventory())) == (4, True, 1)


def test_what_only_a_tag_names_stays_and_each_choice_outlasts_its_run(account, ours):
    make, cni = ours.network, {"cluster.k8s.amazonaws.com/name": "ci-1"}
    by_hand = {
        make.load_balancer(ours.owned),
        make.target_group({"elbv2.k8s.aws/cluster": "ci-1"}),
        make.group({"elbv2.k8s.aws/cluster": "ci-1"}),
        make.interface(ours.owned),
        make.interface(cni, description="the licence server's address"),
        make.address(ours.owned),
        make.disk(ours.owned),
        make.disk(ours.owned | DRIVERS | {KEEP: "true"}),
    }
    backend = make.group(
        {"elbv2.k8s.aws/cluster": "ci-1"}, "k8s-", "[k8s] Shared Backend SecurityGroup for LoadBalancer"
    )
    orphan, retained = ours.create("disk", "data"), make.disk(ours.owned | {KEEP: "retain"})
    nameless, all_of_them = make.disk(DRIVERS), {*by_hand, backend, orphan, retained}

    report = delete("ci-1", strict=True, workload_gone=True)
    assert (report.exit_code, all_of_them - account.ids()) == (5, {backend})
    assert {row.name for row in report.step("cloud").resources} == all_of_them
    assert says(report.not_checked, "name no cluster", nameless)
    assert not says(report.not_checked, "the record names")
    assert (delete("ci-1", delete_retained=True).exit_code, {orphan, retained} & account.ids()) == (0, {orphan})
    assert (delete("ci-1", delete_orphan_disks=True).exit_code, all_of_them & account.ids()) == (0, by_hand)

    chosen = {ours.create("disk", "later"), *dead.balance(ours, controllers("ci-1"))}
    everything = {"delete_orphan_disks": True, "delete_retained": True}
    assert delete("ci-1", keep_volumes=True, keep_load_balancers=True, **everything).exit_code == 0
    assert chosen <= keep_tags(account).keys()
    assert (delete("ci-1", **everything).exit_code, {*chosen, *by_hand} - account.ids()) == (0, set())


def test_with_nothing_under_the_name_it_is_done_even_if_the_vpc_has_gone(account):
    reports = [delete("ci-1"), delete("ci-1", vpc="vpc-0123456789abcdef0")]

    assert [(report.outcome, report.exit_code) for report in reports] == 2 * [("deleted", 0)]
    assert says(reports[0].not_checked, "check the region and the name")
    assert says(reports[1].not_checked, "has no vpc-0123456789abcdef0")
    with pytest.raises(BadInputError, match="nothing to release"):
        release.release(opened("ci-1"), print)


def test_what_eks_left_goes_only_once_its_control_plane_has(account, ours, connect, clean):
    left = dead.left_by_eks(ours)
    assert not any(finding.act for finding in find(connect()).values())

    interface = ec2_backends[account.account_id][REGION].enis[left["control plane's interface"]]
    interface.status = "in-use"
    found = find(connect(), control_plane_is_gone=True)
    assert (found[interface.id].action, found[left["group"]].act) == ("wait", None)

    interface.status = "available"
    database = ours.network.interface({}, [left["group"]], "RDSNetworkInterface")
    found = clean(connect(), control_plane_is_gone=True, keep_load_balancers=True)
    assert (found[left["group"]].action, database in found[left["group"]].reason) == ("keep", True)

    account.client("ec2").delete_network_interface(NetworkInterfaceId=database)
    clean(connect(), control_plane_is_gone=True, keep_load_balancers=True)
    assert account.ids().isdisjoint(left.values())

    dead.eks_cluster(ours)
    with pytest.raises(RefusedError, match="EKS has a cluster ci-1"):
        connect().find(Evidence(control_plane_is_gone=True))


def test_the_search_leaves_out_what_is_young_and_asks_no_more_for_more_clusters(account, ours):
    old, young = ours.create("disk", "old"), ours.create("disk", "young")
    ec2_backends[account.account_id][REGION].volumes[old].create_time = "2020-01-01T00:00:00.000Z"
    ours.network.group(ours.owned, "k8s-elb-")
    scan()
    calls = len(ours_of(account))
    for name in ("new", "=1+1"):
        ours.network.disk({f"kubernetes.io/cluster/{name}": "owned"})
    ours.network.group({"kubernetes.io/cluster/new": "owned"}, "k8s-elb-")

    found = scan(timedelta(hours=1).total_seconds())

    (report,) = found.reports
    assert (report.oldest.year, old in found.resources, young in found.resources) == (2020, True, False)
    assert says(report.not_checked, "--min-age", young)
    assert says(found.not_checked, "--min-age: 2")
    assert len(ours_of(account)) == 2 * calls
    assert {each.cluster: bool(each.command) for each in scan().reports} == {"=1+1": False, "ci-1": True, "new": True}


def test_a_name_that_eks_could_not_have_is_cleaned_up(account):
    balancer = account.cloud("shop.k8s.local").create("load-balancer", "shop/web")

    assert (delete("shop.k8s.local").exit_code, balancer in account.ids()) == (0, False)


def test_a_free_disk_that_was_kept_for_one_vpc_outlasts_the_clean_up_of_its_namesake(account):
    first, second = account.cloud("twin"), account.cloud("twin")
    for cloud in (first, second):
        cloud.create("load-balancer", "shop/web")
    disk = first.create("disk", "data")

    assert delete("twin", vpc=first.vpc_id, keep_volumes=True).exit_code == 0
    assert delete("twin", vpc=second.vpc_id, delete_orphan_disks=True).exit_code == 0

    assert keep_tags(account) == {disk: "true"}


def test_a_living_clusters_other_name_with_no_target_is_doubted_and_refused_once_its_nodes_admit_it(account):
    make = (prod := account.cloud("prod")).network
    make.instance(prod.owned, [nodes := make.group(prod.owned)])
    backend = make.group({"elbv2.k8s.aws/cluster": "alias"}, "k8s-")
    make.load_balancer(controllers("alias"), [backend], make.target_group(controllers("alias")))

    for report in (*scan().reports, plan(opened("alias"))):
        assert says(report.not_checked, "controller's name for prod")
    rule = make.rule(nodes, backend)

    found, refused = scan(), delete("alias")
    assert (found.reports, refused.exit_code, writes(account)) == ([], 4, [])
    assert (rule in refused.message, says(found.not_checked, "admits one of theirs", "alias")) == (True, True)
