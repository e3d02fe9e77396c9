import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.systems.kubermatic.kinds import KubermaticMachine
from tests.support.direct import run_directly
from tests.support.machines import SECRET, quote_the_object_on


@pytest.mark.parametrize(
    ("value", "holds_keys"),
    [
        ({"cloudProviderSpec": {"token": SECRET}}, True),
        ({"cloudProviderSpec": {"auth": {"kubeconfig": {"value": SECRET}}}}, True),
        ({"operatingSystemSpec": {"rhelSubscriptionManagerPassword": SECRET}}, True),
        ({"overwriteCloudConfig": SECRET}, True),
        ({"cloudProviderSpec": {"token": {"secretKeyRef": {"name": "cloud", "key": "token"}}}}, False),
        ({"cloudProviderSpec": {"password": "", "region": "eu"}, "sshPublicKeys": ["ssh-ed25519 AAAA"]}, False),
        ({"cloudProvider": 7}, False),
        ("no object", False),
        (None, False),
    ],
)
def test_credentials_in_a_provider_spec_are_noticed_and_dropped(value, holds_keys):
    machine = KubermaticMachine.model_validate({"metadata": {}, "spec": {"providerSpec": {"value": value}}})
    assert machine.provider.holds_keys == holds_keys
    assert SECRET not in machine.model_dump_json()


def test_a_servers_error_does_not_repeat_keys_that_stand_in_a_machine_deployment(sandbox):
    cluster, workload = sandbox.cluster("a1b2"), sandbox.workload
    workload.create(manifests.machine_deployment("keyed", 0, manifests.machine_spec(token=SECRET)))
    token = "oldObject.spec.template.spec.providerSpec.value.cloudProviderSpec.token"
    quote_the_object_on(workload, "MachineDeployment", "kube-system/keyed", "DELETE", token)

    report = run_directly(cluster)

    assert "ValidatingAdmissionPolicy 'guard-machinedeployments'" in report.message
    assert SECRET not in report.model_dump_json()
