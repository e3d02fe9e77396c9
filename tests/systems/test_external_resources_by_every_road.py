"""An operator's resource is spared whichever way a deletion would reach it, and counted whichever run ends."""

import math

from kube_teardown.kube import api, discovery
from kube_teardown.kube.transport import JSON
from kube_teardown.sandbox.planes.crds import Crd
from tests.support import operators
from tests.support.direct import blocked_at, run_directly, running
from tests.support.seen import annotate, rows, says
from tests.support.setups import add_bound_volume, own
from tests.support.shoots import look
from tests.systems.test_external_resources import KEEP, STEP, add_database

CROSSPLANE = ["Database", "XDatabase", "Instance", "ClusterUsage"]


def test_nothing_is_to_go_that_holds_or_serves_what_stays(cluster, monkeypatch):
    snapshot = Crd("rds.services.k8s.aws", "v1alpha1", "DBSnapshot"), "", "finalizers.rds.services.k8s.aws/DBSnapshot"
    monkeypatch.setitem(operators.KINDS, "DBSnapshot", snapshot)
    with operators.running(cluster, [*CROSSPLANE, "DBSnapshot", "Application", "Tunnel"]) as them:
        them.add("Instance", "unrelated", "db-0")
        them.add("DBSnapshot", "shop/final")
        key = {"forProvider": {"kmsKeyId": "arn:aws:kms:eu-central-1:123456789012:key/1234abcd"}}
        them.add("Instance", "kept", "db-1", annotations=KEEP, spec=key)
        them.add("Instance", "its-key", "1234abcd")
        never_made = {"crossplane.io/external-create-succeeded": None}
        them.add("Instance", "adopted", "legacy", annotations=never_made, status={"atProvider": {}})
        them.add("Instance", "tagged", "db-2", spec={"forProvider": {"tags": KEEP}})
        them.add("Instance", "tagged-in-a-list", "db-3", spec={"tags": [{"key": min(KEEP), "value": "true"}]})
        them.add("Instance", "file-system", "fs-1")
        them.add("Instance", "bucket", "pictures")
        for name, source in (
            ("files", {"nfs": {"server": "fs-1.efs.eu-central-1.example.com", "path": "/"}}),
            ("s3", {"csi": {"driver": "s3.csi.aws.com", "volumeHandle": "1", "volumeAttributes": {"b": "pictures"}}}),
        ):
            add_bound_volume(cluster, f"shop/{name}", source, "Retain", provisioner="")
        them.add("Application", "shop/part", annotations=KEEP, owner=add_database(them, "signed-part"))
        add_database(them, "tenant")
        cluster.add_load_balancer("tenant/web")
        annotate(cluster.workload, "Service", "tenant/web", keep="true")
        own(cluster.workload, ("Namespace", "tenant"), ("XDatabase", "tenant-x"))
        them.add(
            "XDatabase", "unseen", spec={"resourceRefs": [{"apiVersion": "tunnels.example.com/v1", "kind": "Tunnel"}]}
        )
        cluster.behind_proxy().script(403, "GET", r"/tunnels\b(?!\.)", times=math.inf)
        them.add("Instance", "orphan", "db-4", owner=add_database(them, "used"), spec={"deletionPolicy": "Orphan"})
        of = {"apiVersion": "rds.aws.upbound.io/v1beta3", "kind": "Instance", "resourceRef": {"name": "orphan"}}
        them.add("ClusterUsage", "production", spec={"of": of, "reason": "production"})

        plan = look(cluster, delete_external_resources=True)

    going = [str(each) for each in plan.step(STEP).resources if each.action != "keep"]
    assert (plan.exit_code, going) == (0, ["Instance unrelated"])
    assert "it would take along Service tenant/web" in rows(plan)["XDatabase tenant-x"]


def test_the_option_passes_its_guards_in_a_later_run_too(cluster):
    with operators.running(cluster, ["Queue", "Cluster"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        them.add("Cluster", "shop/child")
        cluster.add_load_balancer("shop/web", stuck=True)
        with running(cluster) as run:
            run.until_done(STEP)
        cluster.unstick("shop/web")

        refused = run_directly(cluster, delete_external_resources=True)
        cluster.behind_proxy().script(403, "GET", r"cluster\.x-k8s\.io/v1beta2/clusters", times=math.inf)
        unseen = run_directly(cluster, delete_external_resources=True)

        assert (refused.exit_code, "Cluster shop/child" in refused.message) == (4, True)
        assert (bool(unseen.exit_code), them.released) == (True, [])


def test_what_an_earlier_run_left_still_counts_when_its_kind_stops_answering(cluster):
    with operators.running(cluster, ["Queue"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        proxy = cluster.behind_proxy()
        cluster.pause("machines")
        assert blocked_at(cluster, "machine controller").left_over == 1
        proxy.script(500, "GET", r"/queues\b", times=math.inf)

        with running(cluster, strict=True) as run:
            run.blocker("machine controller")
            cluster.resume("machines")
            report = run.wait()

    assert (report.exit_code, report.left_over) == (5, 1)
    assert says(report.not_checked, "an earlier run left", "arn:jobs")
    assert says(report.not_checked, "could not list queues")


def test_an_old_server_is_asked_group_by_group_and_one_that_fails_is_named(cluster, monkeypatch):
    for module in (discovery, api):
        monkeypatch.setattr(module, "ALL_AT_ONCE", JSON)
    with operators.running(cluster, ["Queue", "Tunnel"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        cluster.behind_proxy().script(403, "GET", r"^/apis/tunnels\.example\.com/v1", times=math.inf)

        plan = look(cluster)

    assert (plan.exit_code, plan.left_over) == (0, 1)
    assert says(plan.not_checked, "not allowed to list *.tunnels.example.com")
