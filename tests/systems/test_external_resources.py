"""What operators own outside the cluster is always named, and deleted only on request."""

import math
import threading

import pytest

from kube_teardown.kube.errors import ApiError
from kube_teardown.sandbox.objects import dig, is_deleting, new
from tests.support import operators, rbac
from tests.support.direct import blocked_at, run_directly, running
from tests.support.order import assert_order
from tests.support.seen import annotate, rows, says, stays, writes
from tests.support.setups import CLAIM, add_bound_volume, mark, on_aws, own, paste
from tests.support.shoots import look

STEP = "external-resources"
KEEP = {"kube-teardown.dev/keep": "true"}
INGRESS = "openshift-ingress-operator"


def add_database(them, name, **traits):
    """A claim and its composite. Returns the composite."""
    reference = {"apiVersion": "platform.example.com/v1", "kind": "XDatabase", "name": f"{name}-x"}
    them.add("Database", f"shop/{name}", spec={"resourceRef": reference}, **traits)
    return them.add("XDatabase", f"{name}-x")


def add_router(them, name, **spec):
    controller = them.add("IngressController", f"{INGRESS}/{name}")
    them.add("DNSRecord", f"{INGRESS}/{name}-wildcard", f"*.{name}.example.com.", owner=controller, spec=spec)


def add_what_goes(them):
    them.add("Instance", "orders", "orders-db", owner=add_database(them, "orders"))
    them.add(
        "Instance", "overruled", "overruled-db", spec={"deletionPolicy": "Orphan", "managementPolicies": ["Delete"]}
    )
    them.add("Topic", "shop/events", "events-topic")
    them.add("Queue", "shop/jobs", "arn:aws:sqs:eu-central-1:123456789012:jobs")
    them.add("SQLInstance", "shop/sessions", "https://sqladmin.example.com/instances/sessions")
    them.add("StorageAccount", "shop/pictures", "/subscriptions/1/storageAccounts/pictures")
    them.add("TargetGroupBinding", "shop/web", "arn:aws:elasticloadbalancing:eu-central-1:1:targetgroup/web/1")
    them.add("GlobalAccelerator", "shop/fast", "arn:aws:globalaccelerator::123456789012:accelerator/1")
    add_router(them, "default")


def add_what_is_retained(them):
    them.add("Instance", "archive", "archive-db", spec={"deletionPolicy": "Orphan"})
    them.add("Topic", "shop/watched", "watched-topic", spec={"managementPolicies": ["Observe"]})
    them.add("Queue", "shop/dead", "arn:dead", annotations={"services.k8s.aws/deletion-policy": "retain"})
    them.add("Queue", "blog/posts", "arn:posts")
    mark(them.plane, "Namespace", "blog", {"sqs.services.k8s.aws/deletion-policy": "retain"})
    them.add("SQLInstance", "shop/old", "link/old", annotations={"cnrm.cloud.google.com/deletion-policy": "abandon"})
    detached = {"serviceoperator.azure.com/reconcile-policy": "detach-on-delete"}
    them.add("StorageAccount", "shop/logs", "/subscriptions/1/storageAccounts/logs", annotations=detached)
    add_router(them, "manual", dnsManagementPolicy="Unmanaged")


def listed(report):
    return {str(each): each for each in report.step(STEP).resources}


def test_by_default_all_is_named_with_its_id_and_left_and_strict_says_so_in_every_later_run(cluster, teardown):
    with operators.running(cluster) as them:
        add_what_goes(them)
        them.add("Cluster", "shop/child")
        them.add("Tunnel", "shop/office")
        them.add("Backup", "shop/nightly")
        them.add("VolumeSnapshotContent", "orphaned", "snap-1")
        source = {"volumeSnapshotRef": {"namespace": "shop", "name": "weekly"}}
        them.add("VolumeSnapshotContent", "bound", "snap-2", spec=source)
        cluster.workload.create(new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/weekly", spec={"source": {}}))
        them.add("Queue", "shop/chosen", "arn:chosen", annotations=KEEP)
        them.add("Application", "shop/gitops")
        them.add("TargetGroupBinding", "shop/own", "arn:own", labels={"service.k8s.aws/stack-name": "web"})
        cluster.workload.create(new("sqs.services.k8s.aws/v1alpha1", "Queue", "shop/never-made"))
        before = dict(them.outside)
        cluster.patch_record({"metadata": {"finalizers": ["example.com/hold"]}})

        first = blocked_at(cluster, "example.com/hold", strict=True)

        found = listed(first)
        assert {each.action for each in found.values()} == {"keep"}
        quiet = {"Application shop/gitops", "TargetGroupBinding shop/own", "Queue shop/never-made"}
        assert quiet.isdisjoint(found)
        assert {each.external_id for step in first.steps for each in step.resources} >= set(before.values()) - {
            "arn:own"
        }
        assert "tunnels.example.com/release" in found["Tunnel shop/office"].reason
        assert "a cluster that this one manages" in found["Cluster shop/child"].reason
        no_bill = {
            "Queue shop/chosen",
            "Database shop/orders",
            "XDatabase orders-x",
            f"IngressController {INGRESS}/default",
        }
        assert {title for title, each in found.items() if not each.left_over} == no_bill
        assert (first.exit_code, first.left_over) == (3, 14)

        cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/credentials"]}})
        last = teardown("delete", cluster.target, "--yes", "--strict")

        assert (last.exit_code, last.report["outcome"], last.report["left_over"]) == (5, "deleted", 14)
        assert says(last.report["not_checked"], "an earlier run left", "Instance orders (orders-db)", "snap-2")
        assert "14 left over" in last.stderr.splitlines()[-1]
        assert (them.outside, them.released) == (before, [])


def test_on_request_each_operator_deletes_in_its_order_and_retains_by_its_policy_and_gitops_cannot_undo_it(cluster):
    with operators.running(cluster, collects_garbage=True) as them:
        add_what_goes(them)
        going = set(them.outside)
        add_what_is_retained(them)
        mixed = add_database(them, "mixed")
        them.add("Instance", "ledger", "ledger-db", owner=mixed, spec={"deletionPolicy": "Orphan"})
        them.add("Instance", "cache", "cache-db", owner=mixed)
        retained = {key: id for key, id in them.outside.items() if key not in {*going, ("Instance", "cache")}}
        over, denials = threading.Event(), []

        def apply_again():
            while not over.wait(0.05):
                try:
                    if not them.get("Queue", "shop/jobs"):
                        them.add("Queue", "shop/jobs", "arn:again")
                except ApiError as error:
                    denials.append(str(error))

        (gitops := threading.Thread(target=apply_again)).start()
        try:
            report = run_directly(cluster, delete_external_resources=True, strict=True)
        finally:
            over.set()
            gitops.join()

        assert (report.outcome, report.exit_code, report.left_over) == ("deleted", 5, len(retained)), report.message
        assert them.outside == retained
        assert says(denials, "this cluster is being torn down")
        with pytest.raises(ApiError, match="being torn down"):
            them.add("TargetGroupBinding", "shop/again")
        assert them.add("TargetGroupBinding", "shop/own", labels={"service.k8s.aws/stack-name": "kept"})
        assert {each.external_id for each in listed(report).values() if each.action == "keep"} == set(retained.values())
        order = [them.released.index(each) for each in (("Database", "shop/orders"), ("XDatabase", "orders-x"))]
        assert order[0] < order[1] < them.released.index(("Instance", "orders"))
        assert says(report.not_checked, "TargetGroupBinding shop/web", "no cloud is named")
        assert says(report.not_checked, "ACK's sqs controller")
        assert_order(cluster)


def test_what_is_kept_or_not_ours_stays_with_all_that_would_take_it_along_or_that_it_needs(cluster):
    workload = cluster.workload
    with operators.running(cluster, collects_garbage=True) as them:
        family = add_database(them, "family")
        them.add("Instance", "kept", "kept-db", owner=family, annotations=KEEP, spec={"keyRef": {"name": "key"}})
        them.add("Instance", "sibling", "sibling-db", owner=family)
        them.add("Instance", "key", "key-1", spec={"forProvider": {"network": "net-1"}})
        them.add("Instance", "network", "net-1")
        them.add("Instance", "below", "below-db", owner=add_database(them, "signed", annotations=KEEP))
        them.add("Instance", "imported", "imported-db", annotations={"crossplane.io/external-create-succeeded": None})
        them.add("Queue", "shop/adopted", "arn:adopted", annotations={"services.k8s.aws/adopted": "true"})
        them.add("Queue", "blog/in-kept-namespace", "arn:blog")
        annotate(workload, "Namespace", "blog", keep="true")
        group = them.add("ResourceGroup", "shop/group", "/subscriptions/1/resourceGroups/group")
        them.add("Instance", "files", "fs-1")
        share = {"csi": {"driver": "efs.csi.aws.com", "volumeHandle": "fs-1::fsap-1"}}
        add_bound_volume(cluster, "shop/files", share, "Retain", provisioner="")
        cluster.add_claim("shop/composed", pod=False)
        add_database(them, "with-a-claim")
        own(workload, (CLAIM, "shop/composed"), ("XDatabase", "with-a-claim-x"))
        annotate(workload, CLAIM, "shop/composed", keep="true")
        cluster.add_load_balancer("openshift-ingress/router-kept")
        annotate(workload, "Service", "openshift-ingress/router-kept", keep="true")
        add_router(them, "kept")
        cluster.add_load_balancer("shop/web")
        them.add("Queue", "shop/owned", "arn:owned", annotations=KEEP, owner=workload.get("Service", "shop/web"))
        staying = dict(them.outside)
        them.add("StorageAccount", "shop/inside", "/subscriptions/1/storageAccounts/inside", owner=group)

        report = run_directly(cluster, delete_external_resources=True)

        assert report.exit_code == 0, report.message
        assert stays(workload, CLAIM, "shop/composed")
        assert (them.outside, them.released) == (staying, [("StorageAccount", "shop/inside")])
        assert all(not is_deleting(them.get(*key)) for key in staying)
        kept = rows(report, "keep")
        assert "would take along Instance kept" in kept["XDatabase family-x"]
        assert "Instance key needs it" in kept["Instance network"]
        left_over = {title for title, each in listed(report).items() if each.left_over}
        assert left_over == {"Instance imported", "Queue shop/adopted", "ResourceGroup shop/group", "Instance files"}


def test_a_service_that_goes_takes_no_operators_object_along_unasked(cluster):
    with operators.running(cluster, ["Queue"], collects_garbage=True) as them:
        cluster.add_load_balancer("shop/web")
        them.add("Queue", "shop/owned", "arn:owned", owner=cluster.workload.get("Service", "shop/web"))

        assert run_directly(cluster).exit_code == 0

        assert stays(cluster.workload, "Queue", "shop/owned")
        assert not cluster.workload.get("Service", "shop/web")


def test_a_protection_a_pause_or_another_cluster_is_refused_first_and_a_usage_only_orders(sandbox, cluster):
    def usage(of, **spec):
        instance = {"apiVersion": "rds.aws.upbound.io/v1beta3", "kind": "Instance"}
        by = {"by": instance | {"resourceRef": {"name": spec.pop("by")}}} if "by" in spec else {}
        return {"of": instance | {"resourceRef": {"name": of}}, **by, **spec}

    with operators.running(cluster, collects_garbage=True) as them:
        them.add("Instance", "guarded", "db-1", spec={"forProvider": {"settings": [{"deletionProtection": True}]}})
        them.add("Instance", "paused", "db-2", annotations={"crossplane.io/paused": "true"})
        them.add("Instance", "frozen", "db-3", spec={"managementPolicies": []})
        them.add("Instance", "precious", "db-4", owner=add_database(them, "precious"))
        them.add("ClusterUsage", "production", spec=usage("precious", reason="production data"))
        them.add("Instance", "dear", "db-5", spec={"forProvider": {"deletionProtection": True}})
        them.add("Instance", "base", "db-6")
        user = them.add("Instance", "user", "db-7")
        them.add("ClusterUsage", "order", spec=usage("base", by="user"), owner=user)
        them.add("Cluster", "shop/child")

        assert look(cluster).exit_code == 0
        report = run_directly(cluster, delete_external_resources=True)

        remedies = {blocker.name: blocker.remedy for blocker in report.step("preflight").blockers}
        assert (report.exit_code, set(remedies)) == (4, {"guarded", "paused", "frozen", "precious", "dear", "child"})
        assert not writes(sandbox)

        for name in ("guarded", "paused", "frozen", "precious"):
            paste(sandbox, remedies[name], "If it should go: ")
        paste(sandbox, remedies["dear"], "If it should stay: ")
        cluster.workload.patch("Cluster", "shop/child", {"metadata": {"finalizers": None}})
        cluster.workload.delete("Cluster", "shop/child")
        them.paused = True
        with running(cluster, delete_external_resources=True) as run:
            run.time_out_at("it belongs to its Crossplane provider")
        assert not is_deleting(them.get("Instance", "base"))
        assert dig(cluster.record(), "metadata", "annotations", "kube-teardown.dev/opt-ins")
        them.paused = False

        assert run_directly(cluster).exit_code == 0  # The record has the choice.
        assert list(them.outside.values()) == ["db-5"]
        assert them.released.index(("Instance", "user")) < them.released.index(("Instance", "base"))


def test_a_binding_stays_if_its_group_has_others_targets_and_cloud_spares_what_is_the_users_or_an_operators(sandbox):
    cluster = on_aws(sandbox)
    elb = sandbox.aws.client("elbv2")
    (node,) = cluster.workload.list("Node")
    ours = node["spec"]["providerID"].rpartition("/")[2]
    owned = {"Key": "kubernetes.io/cluster/ci-1", "Value": "owned"}
    disks = [
        sandbox.aws.client("ec2").create_volume(
            AvailabilityZone="eu-central-1a",
            Size=1,
            TagSpecifications=[{"ResourceType": "volume", "Tags": [owned, {"Key": key, "Value": "x"}]}],
        )["VolumeId"]
        for key in ("crossplane-kind", "services.k8s.aws/controller-version")
    ]
    with operators.running(cluster, ["TargetGroupBinding"]) as them:
        for name, targets, spec in (
            ("alone", [ours], {}),
            ("shared", [ours, "10.9.9.9"], {}),
            ("declared", [ours, "10.9.9.9"], {"multiClusterTargetGroup": True}),
        ):
            made = elb.create_target_group(Name=name, Protocol="TCP", Port=80, VpcId=cluster.cloud.vpc_id, Tags=[owned])
            arn = made["TargetGroups"][0]["TargetGroupArn"]
            elb.register_targets(TargetGroupArn=arn, Targets=[{"Id": id} for id in targets])
            them.add("TargetGroupBinding", f"shop/{name}", arn, spec=spec)

        report = run_directly(cluster, delete_external_resources=True, delete_orphan_disks=True)

        assert (report.exit_code, list(them.outside)) == (0, [("TargetGroupBinding", "shop/shared")])
        assert "others' targets out of its group: 10.9.9.9" in rows(report, "keep")["TargetGroupBinding shop/shared"]
        assert len(elb.describe_target_groups(Names=["alone", "shared", "declared"])["TargetGroups"]) == 3
        assert all("manages it" in rows(report, "keep")[f"Volume {disk}"] for disk in disks)


@pytest.mark.parametrize("roles", [rbac.RELEASED, rbac.ROOT / "deploy"])
def test_what_may_not_be_read_is_said_and_stops_only_a_run_that_would_delete(cluster, tmp_path, roles):
    with operators.running(cluster, ["Queue", "Tunnel"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        kubeconfig = str(rbac.confine(cluster, tmp_path, folder_of_roles=roles)["KUBECONFIG"])

        refused = run_directly(cluster, kubeconfig=kubeconfig, delete_external_resources=True)
        assert (refused.exit_code, "list, watch queues.sqs.services.k8s.aws" in refused.message) == (4, True)

        if roles is rbac.RELEASED:
            report = run_directly(cluster, kubeconfig=kubeconfig, strict=True)
            assert (report.exit_code, len(them.outside)) == (0, 1)
            assert says(report.not_checked, "not allowed to list queues.sqs.services.k8s.aws, tunnels.tunnels")
            return
        for role in rbac.manifests("operators-rbac.yaml"):
            cluster.workload.apply(role)
        report = run_directly(cluster, kubeconfig=kubeconfig, delete_external_resources=True)
        assert (report.exit_code, them.outside) == (0, {}), report.message
        assert says(report.not_checked, "not allowed to list tunnels.tunnels")


def test_a_kind_that_does_not_answer_holds_up_only_a_run_that_would_delete_it(cluster):
    with operators.running(cluster, ["Queue", "Topic", "Tunnel"]) as them:
        them.add("Topic", "shop/events", "events-topic")
        proxy = cluster.behind_proxy()
        proxy.script(500, "GET", r"/(queues|tunnels)\b", times=math.inf)

        assert says(look(cluster).not_checked, "could not list queues.sqs.services.k8s.aws, tunnels")
        report = blocked_at(cluster, "queues", delete_external_resources=True)

        assert (report.exit_code, them.released) == (3, [])
