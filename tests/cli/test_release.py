import json

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.targets import fence
from tests.support.blocking import blocked
from tests.support.records import deleted_by_hand
from tests.support.seen import says
from tests.support.setups import deny, mark

pytestmark = pytest.mark.without_prefect


def test_a_record_deleted_by_mistake_is_registered_again_from_what_release_prints(cluster, teardown, tmp_path):
    secrets = {"example.com/api-token": "hunter2", "kapp.k14s.io/original": '{"password": "hunter2"}'}
    secrets |= {"x.example/db": "user=a password=hunter2", "x.example/feed": "https://a.example/?sig=hunter2"}
    kept = {"example.com/owner": "Ann", "kube-teardown.dev/protect": "true"}
    cluster.patch_record({"metadata": {"labels": {"team": "ci"}, "annotations": secrets | kept}})
    before = cluster.record()
    deleted_by_hand(cluster)

    shown = teardown("release", cluster.target, "--yes").stdout

    assert ("Its record, ManagedCluster a1b2, has gone." in shown, cluster.record()) == (True, None)
    assert ("Nothing that a teardown deletes" in shown, "hunter2" in shown) == (True, False)
    assert f"are not printed: {', '.join(secrets)}." in shown
    (file := tmp_path / "again.yaml").write_text(shown[shown.index("---") :])
    assert teardown("register", file).stdout == "managed/a1b2 created\n"
    after = cluster.record()
    assert (after["spec"], after["metadata"]["labels"]) == (before["spec"], before["metadata"]["labels"])
    assert kept.items() <= after["metadata"]["annotations"].items()


def test_release_names_what_is_still_terminating_in_a_cluster_that_is_protected_now(cluster, teardown, tmp_path):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied")
    mark(cluster.workload, "Namespace", "shop", {"kube-teardown.dev/protect": "true"})

    report = teardown("release", cluster.target, "--yes", "-o", "json").report
    again = teardown("release", cluster.target, "--yes", "-o", "json")

    assert (report["outcome"], report["record"], report["not_checked"]) == ("released", "gone", [])
    assert report["terminating"] == [{"kind": "Service", "namespace": "shop", "name": "web"}]
    assert (again.exit_code, again.report["cause"], again.report["manifest"]) == (2, "not-found", None)
    (file := tmp_path / "again.json").write_text(json.dumps(report["manifest"]))
    assert teardown("register", file).exit_code == 0
    assert "kube-teardown.dev/workload-uid" not in cluster.record()["metadata"]["annotations"]


def test_a_load_balancer_can_be_made_as_soon_as_release_has_returned(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied")

    assert teardown("release", cluster.target, "--yes").exit_code == 0

    assert cluster.workload.create(manifests.service("shop/again"))


def block_and_deny_services(cluster, teardown, message):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE", "DELETE"]}
    deny(cluster.workload, "Service", "shop/web", message, policy={"matchConstraints": {"resourceRules": [rule]}})


def test_release_says_so_if_another_policy_hides_whether_the_fence_has_dropped(cluster, teardown):
    block_and_deny_services(cluster, teardown, "frozen")

    report = teardown("release", cluster.target, "--yes", "-o", "json").report

    assert (report["outcome"], report["record"]) == ("released", "gone")
    assert says(report["not_checked"], "that the server has dropped the fence", "frozen")


def test_release_stops_waiting_for_a_fence_that_still_denies(cluster, teardown, monkeypatch):
    # To the probe, a copy under another name is a server that never drops the fence.
    block_and_deny_services(cluster, teardown, fence.MESSAGE)
    monkeypatch.setattr(fence, "LOAD_SECONDS", 1)

    report = teardown("release", cluster.target, "--yes", "-o", "json").report

    assert (report["outcome"], report["record"]) == ("released", "gone")
    assert says(report["not_checked"], "that the server has dropped the fence", "it still denied after 1s")


def test_release_does_not_call_a_record_gone_that_others_hold(cluster, teardown):
    cluster.patch_record({"metadata": {"finalizers": ["example.com/billing"]}})

    report = teardown("release", cluster.target, "--yes", "-o", "json").report

    assert (report["record"], report["message"].endswith("held by: example.com/billing.")) == ("terminating", True)
