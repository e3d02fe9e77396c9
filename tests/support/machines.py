"""Clusters under each machine system, and the product's steps on them in this process."""

import json
from types import SimpleNamespace

import urllib3

from kube_teardown.gate import plan as looks
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_deleting, is_ready, key_of, new, uid_of
from kube_teardown.sandbox.standins.cluster_api import ClusterApi
from kube_teardown.sandbox.standins.gardener import Gardener
from kube_teardown.sandbox.standins.karpenter import Karpenter
from kube_teardown.targets import lookup
from tests.support.direct import (
    context_for,
    in_background,
    in_the_sandboxs_aws,
    machine_run,
    options_for,
    perform_all,
    run_directly,
)
from tests.support.setups import deny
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


def add_attachment(cluster, node):
    """A volume that never detaches."""
    spec = {"attacher": "csi.invalid", "nodeName": node, "source": {"persistentVolumeName": "data"}}
    cluster.workload.create(new("storage.k8s.io/v1", "VolumeAttachment", "csi-1", spec=spec))


def names(plane, kind, namespace=""):
    return sorted(found["metadata"]["name"] for found in plane.list(kind, namespace))


def snapshot_of(plane, word):
    found = {key: value for key, value in plane.snapshot().items() if word in f"{key[1]}/{key[2]}"}
    assert found
    return found


def identities(plane, word):
    """The UID of each such object, and whether it is being deleted. A real controller keeps writing to the rest."""
    kinds = (resource for resource in plane.stored_resources() if resource.kind != "Event")
    listed = (each for kind in kinds for each in plane.list_metadata(kind))
    found = {uid_of(each): (key_of(each), is_deleting(each)) for each in listed if word in key_of(each)}
    assert found
    return found


def by_target(sandbox, target):
    """Stands for a cluster where only its target matters."""
    return SimpleNamespace(sandbox=sandbox, target=target)


def tear_down(sandbox, target, **chosen):
    return run_directly(by_target(sandbox, target), **chosen)


def plan(sandbox, target, **chosen):
    options = options_for(sandbox, **chosen)
    with in_the_sandboxs_aws(sandbox):
        return looks.plan(lookup.open_cluster(target, options, context_for(options)))


def perform(run, *steps):
    """Returns the report, if these steps end the run."""
    for name in steps:
        if not run.errors:
            run.perform(name)
    return run.conclude() if "verify" in steps else None


def delete_one(sandbox, machine, target, **chosen):
    with machine_run(sandbox, machine, target, **chosen) as run:
        return perform_all(run)


def one_blocked_at(sandbox, machine, target, words):
    """The report of a machine's run that times out as soon as a blocker shows these words."""
    with in_background(machine_run(sandbox, machine, target)) as run:
        return run.time_out_at(words)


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


def quote_the_object_on(plane, kind, key, operation, expression):
    """An admission policy that refuses, with a secret in its message. Returns what takes it away."""
    validation = {"expression": "false", "messageExpression": f"'bad value ' + {expression}"}
    return deny(plane, kind, key, SECRET, operation, policy={"validations": [validation]})
