"""Clusters under each machine system, and the product's steps on them in this process."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import urllib3

from kube_teardown.clusters import lookup
from kube_teardown.machines.options import MachineOptions
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_ready, new, uid_of
from kube_teardown.sandbox.standins.cluster_api import ClusterApi
from kube_teardown.sandbox.standins.gardener import Gardener
from kube_teardown.sandbox.standins.karpenter import Karpenter
from kube_teardown.tasks import survey
from kube_teardown.tasks.machine_run import MachineRun
from tests.support.direct import in_the_sandboxs_aws, options_for, run_directly
from tests.support.waiting import eventually

SECRET = "c2VjcmV0LWh1bnRlcjI="
"""Valid as it is in TKE's `password`, which is base64."""


def with_gardener(cluster):
    cluster.run(gardener := Gardener(cluster.site))
    cluster.patch_record({"spec": gardener.spec})
    return gardener


def vouch_for(cluster, shoot):
    cluster.patch_record({"spec": {"machines": {"uid": uid_of(cluster.management.get("Namespace", shoot.namespace))}}})


def with_karpenter(cluster):
    cluster.run(karpenter := Karpenter(cluster.site))
    return karpenter


def with_cluster_api(cluster, topology=False):
    cluster.run(system := ClusterApi(cluster.site))
    system.add_cluster(topology)
    return system


def add_pod_on(cluster, node, key, metadata=None, *claims):
    pod = manifests.pod(key, *claims)
    pod["metadata"] |= metadata or {}
    pod["spec"]["nodeName"] = node
    cluster.workload.create(pod)
    eventually(lambda: is_ready(cluster.workload.get("Pod", key)))


def add_pod_under_budget(cluster, node, key="shop/db"):
    """The budget has the pod's name, and allows no disruption."""
    add_pod_on(cluster, node, key)
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": key.rpartition("/")[2]}}}
    cluster.workload.create(new("policy/v1", "PodDisruptionBudget", key, spec=spec))
    eventually(lambda: dig(cluster.workload.get("PodDisruptionBudget", key), "status", "currentHealthy"))


def names(plane, kind, namespace=""):
    return sorted(found["metadata"]["name"] for found in plane.list(kind, namespace))


def snapshot_of(plane, word):
    found = {key: value for key, value in plane.snapshot().items() if word in f"{key[1]}/{key[2]}"}
    assert found
    return found


def by_target(sandbox, target):
    """Stands for a cluster where only its target matters."""
    return SimpleNamespace(sandbox=sandbox, target=target)


def tear_down(sandbox, target, **chosen):
    return run_directly(by_target(sandbox, target), **{"timeout": "40s"} | chosen)


def plan(sandbox, target, **chosen):
    options = options_for(sandbox, **chosen)
    with in_the_sandboxs_aws(sandbox):
        return survey.plan(lookup.open_record(target, options), options)


@contextmanager
def machine_run(sandbox, machine, target, **chosen):
    options = MachineOptions(**{"kubeconfig": str(sandbox.kubeconfig), "timeout": "40s"} | chosen)
    with MachineRun(machine, target, options) as run:
        yield run


def perform(run, *steps):
    """Returns the report, if these steps end the run."""
    for name in steps or [step.name for step in run.report.steps]:
        if not run.errors:
            run.perform(name, print)
    return run.conclude() if not steps or "verify" in steps else None


def delete_one(sandbox, machine, target, **chosen):
    with machine_run(sandbox, machine, target, **chosen) as run:
        return perform(run)


def all_that_prefect_holds(server):
    """The latest logs, runs and artifacts, as one text."""
    sorts = {
        "logs": "TIMESTAMP_DESC",
        "flow_runs": "START_TIME_DESC",
        "task_runs": "END_TIME_DESC",
        "artifacts": "CREATED_DESC",
    }
    answers = [
        urllib3.request("POST", f"{server.api_url}/{what}/filter", json={"sort": by}) for what, by in sorts.items()
    ]
    assert [answer.status for answer in answers] == [200] * len(sorts)
    return json.dumps([answer.json() for answer in answers])


def quote_the_object_on(plane, group, resource, operation, expression):
    """An admission policy that refuses, with a secret in its message. Returns what takes it away."""
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": [operation]}
    validation = {"expression": "false", "messageExpression": f"'bad value ' + {expression}"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    api = "admissionregistration.k8s.io/v1"
    plane.create(new(api, "ValidatingAdmissionPolicy", "quoting", spec=policy))
    binding = {"policyName": "quoting", "validationActions": ["Deny"]}
    plane.create(new(api, "ValidatingAdmissionPolicyBinding", "quoting", spec=binding))
    return lambda: plane.delete("ValidatingAdmissionPolicyBinding", "quoting")


def is_refused_with_the_secret(request):
    try:
        request()
    except Exception as error:
        return SECRET in str(error)
    return False
