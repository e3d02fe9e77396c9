import time

import pytest

from kube_teardown.kube.errors import AdmissionError, ApiError
from kube_teardown.sandbox.objects import is_deleting, key_of, new
from tests.support.blocking import blocked
from tests.support.direct import stopped_at
from tests.support.seen import blocker, deleted, finalizers, left, machines_untouched, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect

ADMISSION = "admissionregistration.k8s.io/v1"
# No such Service exists, so the API server fails at once, and dials nothing.
NOBODY = {"namespace": "default", "name": "nobody"}


def fails(request, error=ApiError):
    try:
        request()
    except error:
        return True
    return False


def rule(operation):
    return {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": [operation]}


def rejected(cluster, method):
    path = cluster.workload.path("Service", "shop/web")
    options = {"body": {"metadata": {"labels": {"a": "b"}}}, "content_type": "application/merge-patch+json"}
    return fails(
        lambda: cluster.workload.request(method, path, {"dryRun": "All"}, **options if method == "PATCH" else {}),
        AdmissionError,
    )


def dead_api(group, version):
    spec = {"group": group, "version": version, "service": NOBODY, "groupPriorityMinimum": 100, "versionPriority": 1}
    return new(
        "apiregistration.k8s.io/v1", "APIService", f"{version}.{group}", spec=spec | {"insecureSkipTLSVerify": True}
    )


@pytest.mark.parametrize(("operation", "method"), [("DELETE", "DELETE"), ("UPDATE", "PATCH")])
def test_a_dead_webhook_is_named_with_its_configuration(cluster, teardown, operation, method):
    cluster.add_load_balancer("shop/web")
    hook = {
        "name": "check.example.com",
        "clientConfig": {"service": NOBODY},
        "rules": [rule(operation)],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    cluster.workload.create(new(ADMISSION, "ValidatingWebhookConfiguration", "gatekeeper", webhooks=[hook]))
    eventually(lambda: rejected(cluster, method))
    words = "the webhook check.example.com of ValidatingWebhookConfiguration gatekeeper"

    result = blocked(teardown, cluster, words)

    assert "delete validatingwebhookconfigurations.admissionregistration.k8s.io gatekeeper" in blocker(result)
    eventually(lambda: words in teardown("status", cluster.target).stdout)
    assert not writes(cluster.sandbox)
    paste(cluster.sandbox, blocker(result), "gone for good: ")
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])


def test_a_delete_that_a_policy_denies_is_named_with_its_message_and_not_hammered(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    validation = {"expression": "false", "message": "ask the payments team"}
    policy = {"matchConstraints": {"resourceRules": [rule("DELETE")]}, "validations": [validation]}
    cluster.workload.create(new(ADMISSION, "ValidatingAdmissionPolicy", "guard", spec=policy))
    binding = {"policyName": "guard", "validationActions": ["Deny"]}
    cluster.workload.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", "guard", spec=binding))
    eventually(lambda: rejected(cluster, "DELETE"))

    refused = teardown("delete", cluster.target, "--yes")
    assert (refused.exit_code, "ask the payments team" in blocker(refused)) == (4, True)
    blocked(teardown, cluster, "ask the payments team", blocker(refused).partition("run again with: ")[2])

    assert len(deleted(cluster.sandbox, "services")) <= 5


def test_an_aggregated_api_that_we_do_not_need_may_be_down(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.workload.create(dead_api("metrics.k8s.io", "v1beta1"))
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])


def test_an_api_that_we_need_and_that_does_not_answer_is_never_nothing_to_do(cluster, teardown):
    cluster.workload.unserve("Gateway")
    cluster.workload.create(dead_api("gateway.networking.k8s.io", "v1beta9"))
    eventually(lambda: "v1beta9" in str(cluster.workload.request("GET", "/apis")))

    result = blocked(teardown, cluster, "gateway.networking.k8s.io")

    assert result.step("load-balancers")["state"] == "blocked"
    assert machines_untouched(cluster)


def test_a_dead_conversion_webhook_is_never_nothing_to_do(cluster, teardown):
    workload, name = cluster.workload, "gateways.gateway.networking.k8s.io"
    cluster.add_gateway("shop/edge")
    versions = workload.get("CustomResourceDefinition", name)["spec"]["versions"]
    newer = [versions[0] | {"storage": False}, versions[0] | {"name": "v2", "storage": True, "served": False}]
    hook = {"clientConfig": {"service": NOBODY}, "conversionReviewVersions": ["v1"]}
    workload.patch("CustomResourceDefinition", name, {"spec": {"versions": newer}})
    for _ in range(10):  # A write stores it in the new version, as soon as the server has noticed that.
        time.sleep(0.2)
        workload.patch("Gateway", "shop/edge", {"metadata": {"labels": {"written": str(time.time_ns())}}})
    workload.patch("CustomResourceDefinition", name, {"spec": {"conversion": {"strategy": "Webhook", "webhook": hook}}})
    try:
        eventually(lambda: fails(lambda: workload.get("Gateway", "shop/edge")))

        result = blocked(teardown, cluster, "conversion webhook")

        assert result.step("load-balancers")["state"] == "blocked"
        assert machines_untouched(cluster)
    finally:
        workload.patch(
            "CustomResourceDefinition", name, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        )
        workload.delete("CustomResourceDefinition", name)
        eventually(lambda: workload.patch("Gateway", "shop/edge", {"metadata": {"finalizers": None}}), 60)
        eventually(lambda: not workload.get("CustomResourceDefinition", name), 60)


def test_a_cluster_with_no_ready_node_is_said_at_once(sandbox, teardown):
    cluster = sandbox.cluster()
    for result in (teardown("plan", cluster.target), teardown("delete", cluster.target, "--yes")):
        assert "no Node is Ready" in result.step("preflight")["notes"][0]


def test_a_workload_that_hangs_up_during_a_run_costs_no_finalizer(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    faults = cluster.behind_proxy()
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: is_deleting(cluster.workload.get("Service", "shop/web")), 60)

    faults.refuse("workload")

    eventually(lambda: "load-balancers: waiting" in run.output and "cannot reach" in run.output, 60)
    assert "It may well be alive" in blocker(teardown("status", cluster.target))
    assert {"load-balancers", "nodes"} <= set(finalizers(cluster))
    faults.heal()
    cluster.unstick("shop/web")
    assert (run.wait().exit_code, left(cluster)) == (0, [])


def test_credentials_that_another_record_names_stay_until_the_last_one_goes(sandbox, teardown):
    first, second = sandbox.cluster("first"), sandbox.cluster("second")
    second.patch_record({"spec": {"credentialsSecretRef": {"name": "first-aws"}}})

    result = teardown("delete", first.target, "--yes")

    assert [r["reason"] for r in result.step("credentials")["resources"]] == ["managed/second uses it too"]
    assert first.credentials()
    assert teardown("delete", second.target, "--yes").exit_code == 0
    assert not first.credentials()


def test_no_records_are_listed_while_the_deleted_credentials_are_awaited(cluster):
    held = "Secret", key_of(cluster.credentials())
    cluster.management.patch(*held, {"metadata": {"finalizers": ["example.com/vault"]}})

    stopped_at(cluster, "example.com/vault")

    asked = cluster.sandbox.audit("teardown")
    deleted_at = next(r.completed for r in asked if (r.verb, r.resource, r.dry_run) == ("delete", "secrets", False))
    later = [r for r in asked if r.received > deleted_at and r.resource == "managedclusters"]
    assert (bool(later), [r.uri for r in later if not r.name]) == (True, [])


def test_a_token_that_expires_during_a_run_is_replaced(cluster, teardown):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web", stuck=True)
    faults = cluster.behind_proxy()
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: is_deleting(workload.get("Service", "shop/web")), 60)

    rotated = {"kubeconfig": workload.kubeconfig("sandbox")}
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=rotated))
    faults.reject(workload.token_for("teardown"))
    cluster.unstick("shop/web")

    assert (run.wait().exit_code, left(cluster)) == (0, [])
    assert faults.counts["401"]
