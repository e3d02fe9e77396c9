import pytest

from kube_teardown.kube import kubeconfig
from kube_teardown.kube.errors import AdmissionError, ForbiddenError, NotFoundError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import new
from tests.support.waiting import eventually

ADMISSION = "admissionregistration.k8s.io/v1"


def connect(plane, user):
    return kubeconfig.from_text(lambda: plane.kubeconfig(user), "test")


def deny_services(plane):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["services"]}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": "no", "validationActions": ["Deny"]}
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicy", "no", spec=policy))
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", "no", spec=binding))

    def bites():
        try:
            plane.create(manifests.service("default/probe"), dry_run=True)
        except AdmissionError:
            return True

    eventually(bites)


def test_reset_takes_the_planes_back_to_empty(sandbox):
    planes = sandbox.management, sandbox.workload
    before = [set(plane.snapshot()) for plane in planes]
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.populate()
    sandbox.workload.patch("Namespace", "kube-system", {"metadata": {"annotations": {"a": "b"}}})
    sandbox.workload.create(new("coordination.k8s.io/v1", "Lease", "kube-system/kube-teardown"))
    deny_services(sandbox.workload)

    sandbox.reset()

    assert sandbox.history() == []
    assert [set(plane.snapshot()) for plane in planes] == before
    assert "annotations" not in sandbox.workload.get("Namespace", "kube-system")["metadata"]
    sandbox.workload.create(manifests.service("shop/web"))


@pytest.mark.parametrize(("plane", "kind"), [("management", "Cluster.kubermatic.k8c.io"), ("workload", "Gateway")])
def test_an_unserved_kind_is_back_after_a_reset(sandbox, plane, kind):
    plane = sandbox.plane(plane)
    plane.unserve(kind)
    with pytest.raises(NotFoundError):
        plane.list(kind)

    sandbox.reset()

    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.add_node("worker")
    cluster.add_gateway("shop/edge")
    assert plane.list(kind)


def test_a_deleted_crd_is_back_after_a_reset(sandbox):
    sandbox.cluster("a1b2")
    sandbox.management.delete("CustomResourceDefinition", "managedclusters.kube-teardown.dev")

    sandbox.reset()

    assert sandbox.cluster("a1b2").record()
    assert "ManagedCluster a1b2" in [change.subject for change in sandbox.history()]


def test_the_audit_log_has_bodies_but_never_a_secret(sandbox):
    client = connect(sandbox.workload, "teardown")
    client.request("POST", "/api/v1/namespaces/default/configmaps", {"dryRun": "All"}, new("v1", "ConfigMap", "a"))
    client.request("POST", "/api/v1/namespaces/default/secrets", None, new("v1", "Secret", "b"))

    eventually(lambda: len(sandbox.audit("teardown")) == 2)
    first, second = sandbox.audit("teardown")
    assert (first.plane, first.verb, first.name, first.code, first.dry_run) == (
        "workload",
        "create",
        "a",
        201,
        True,
    )
    assert first.body["kind"] == "ConfigMap"
    assert (second.resource, second.dry_run, second.body) == ("secrets", False, None)


@pytest.mark.parametrize("user", ["limited", "system:serviceaccount:shop:robot"])
def test_other_users_have_no_rights(sandbox, user):
    sandbox.workload.create(new("v1", "ServiceAccount", "shop/robot"))
    with pytest.raises(ForbiddenError, match=user):
        connect(sandbox.workload, user).request("GET", "/api/v1/pods")
