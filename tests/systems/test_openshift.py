"""OpenShift's two operators: how they report a failure, and what deleting their objects does not remove."""

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.standins import credential_operator, registry_operator
from tests.support import rbac
from tests.support.direct import blocked_at, run_directly, running
from tests.support.machines import plan
from tests.support.seen import deleted, left, writes
from tests.support.setups import paste, without_admission_policies

REQUESTS = "openshift-cloud-credential-operator"


def add_unminted(cluster, key, for_namespace, status=None):
    """A request in Manual mode, with whatever status an earlier mode left."""
    body = manifests.credentials_request(key)
    body["spec"]["secretRef"]["namespace"] = for_namespace
    cluster.workload.create(body)
    required = {"provisioned": True, "lastSyncGeneration": 1}
    cluster.workload.patch("CredentialsRequest", key, {"status": required | (status or {})}, "status")


def test_a_failed_removal_is_explained_though_neither_operator_emits_an_event(cluster):
    cluster.add_registry(stuck=True)
    cluster.add_credentials_request("csi", stuck=True)

    with running(cluster) as run:
        registry = run.blocker("only logs")
        cluster.unstick("cluster")
        request = run.blocker("condition CredentialsDeprovisionFailure is True")
        cluster.unstick(f"{REQUESTS}/csi")
        report = run.wait()

    paste(cluster.sandbox, registry.remedy, "log: ", check=False)  # No operator runs, so this is as far as it goes.
    asked = {(r.resource, r.namespace, r.name) for r in cluster.sandbox.audit("teardown")}
    assert ("deployments", "openshift-image-registry", "cluster-image-registry-operator") in asked
    assert "condition" not in registry.reason
    assert "AccessDenied" in request.reason
    assert "last event" not in registry.reason + request.reason
    assert (report.exit_code, left(cluster)) == (0, [])
    assert not [line for line in report.not_checked if "credentials request" in line]


def test_a_registry_that_is_set_to_removed_quotes_why_its_bucket_stays(cluster):
    cluster.add_registry(stuck=True)
    without_admission_policies(cluster)

    (blocker,) = blocked_at(cluster, "condition StorageExists is Unknown: AccessDenied").step("image-registry").blockers

    assert blocker.reason.count("condition") == 1


def test_a_registry_that_is_set_to_removed_leaves_its_claim_where_volumes_are_kept(cluster):
    key = f"{registry_operator.NAMESPACE}/images"
    cluster.add_claim(key, pod=False)
    cluster.add_registry(claim="images")
    without_admission_policies(cluster)

    assert run_directly(cluster, keep_volumes=True).exit_code == 0

    spec = cluster.workload.get("Config", "cluster")["spec"]
    assert (spec["managementState"], spec["storage"]["managementState"]) == ("Removed", "Unmanaged")
    assert "deletionTimestamp" not in cluster.workload.get("PersistentVolumeClaim", key)["metadata"]


def test_in_manual_mode_a_held_request_is_refused_and_what_is_not_revoked_is_said(cluster, tmp_path):
    sandbox, operator = cluster.sandbox, cluster.stand_ins["credentials"]
    cluster.add_credentials_request("minted")
    operator.set_manual()
    add_unminted(cluster, f"{REQUESTS}/machines", "openshift-machine-api")
    add_unminted(cluster, f"{REQUESTS}/azure", "shop", {"providerStatus": {"name": "ci-1-disks", "appID": "a-1"}})

    refused = run_directly(cluster)
    (blocker,) = refused.step("preflight").blockers
    assert (refused.exit_code, blocker.name, writes(sandbox)) == (4, "minted", [])
    assert "Manual mode" in blocker.reason
    assert f"--remove-finalizer {credential_operator.FINALIZER}" in blocker.remedy
    planned = plan(sandbox, cluster.target, remove_finalizers=[credential_operator.FINALIZER])
    assert planned.exit_code == 0
    older = str(rbac.confine(cluster, tmp_path, folder_of_roles=rbac.RELEASED)["KUBECONFIG"])
    unread = plan(sandbox, cluster.target, kubeconfig=older)
    assert unread.exit_code == 0
    assert any("Manual mode: not allowed to list cloudcredentials" in line for line in unread.not_checked)
    cluster.home.write_kubeconfig()

    operator.set_manual(issuer="https://tokens.invalid")
    report = run_directly(cluster)

    assert (report.exit_code, left(cluster), len(deleted(sandbox, "credentialsrequests"))) == (0, [], 3)
    for words in ("made no cloud user", "service principal ci-1-disks", "machine.openshift.io"):
        assert [sum(words in line for line in each.not_checked) for each in (planned, report)] == [1, 1]
