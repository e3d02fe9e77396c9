"""The only test that deploys our flows on the shared server."""

import shlex
import sys

import pytest

from kube_teardown.flows.deployments import deployments
from tests.support import rbac
from tests.support.command import SCRIPT
from tests.support.prefect_api import soon
from tests.support.seen import deleted, left

PREFECT = SCRIPT.with_name("prefect")


def assert_equal_to_those_of_serve(prefect):
    served = deployments(interval=300, max_clusters=10, timeout="30m")
    in_pool = prefect.post("/deployments/filter", {"work_pools": {"name": {"any_": ["kube-teardown"]}}})
    assert {each["name"] for each in in_pool} == {each.name for each in served}
    for ours in served:
        theirs = prefect.deployment(ours.name)
        assert (theirs["entrypoint"], theirs["parameters"]) == (ours.entrypoint, ours.parameters)
        assert [s["schedule"]["interval"] for s in theirs["schedules"] if s["active"]] == [
            s.schedule.interval.total_seconds() for s in ours.schedules or ()
        ]
        assert (theirs["global_concurrency_limit"] or {}).get("limit") == ours.concurrency_limit
        assert [
            (
                each["name"],
                {*each["trigger"]["expect"]},
                {*each["trigger"]["for_each"]},
                each["actions"][0]["parameters"],
            )
            for each in prefect.get(f"/automations/related-to/prefect.deployment.{theirs['id']}")
        ] == [(each.name, each.expect, each.for_each, each.parameters) for each in ours.triggers]
        schema = theirs["parameter_openapi_schema"]
        for model in (schema, *(schema.get("definitions") or {}).values()):
            assert all(field.get("description") for field in model.get("properties", {}).values()), model["title"]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_worker_runs_what_prefect_yaml_deploys(sandbox, teardown, prefect, tmp_path):
    cluster = sandbox.cluster("for-a-worker")
    cluster.add_machines(2)
    cluster.add_load_balancer("shop/web", stuck=True)
    env = rbac.confine(cluster, tmp_path)
    prefect.post("/work_pools/", {"name": "kube-teardown", "type": "process"})
    deploy = ("--no-prompt", "deploy", "--all", "--prefect-file", rbac.ROOT / "prefect.yaml")
    assert teardown(*deploy, program=PREFECT).exit_code == 0
    assert_equal_to_those_of_serve(prefect)
    prefect.post(f"/deployments/{prefect.deployment('sweep')['id']}/pause_deployment", None)
    # By default a worker starts three interpreters for a run. The runs of delete-cluster keep that default.
    command = shlex.join([sys.executable, "-m", "prefect.engine"])
    for name in ("sweep", "delete-machine"):
        prefect.patch(f"/deployments/{prefect.deployment(name)['id']}", {"job_variables": {"command": command}})
    watcher = teardown.start("serve", "--watch-only", env=env)
    worker = ("worker", "start", "--pool", "kube-teardown", "--type", "process")
    teardown.start(*worker, program=PREFECT, env=env | {"PREFECT_WORKER_QUERY_SECONDS": "1"})
    soon(lambda: cluster.record()["metadata"].get("finalizers") or not watcher.running)

    spare = f"kubermatic/kube-system/{cluster.machines()[0]['metadata']['name']}"
    cluster.pause("machines")  # A run that ends first does not wait for a busy server to take its label.
    draining = prefect.start("delete-machine", machine=spare, cluster=cluster.target)
    soon(lambda: prefect.get(f"/flow_runs/{draining['id']}")["labels"].get("kube-teardown.dev/uid"))
    cluster.resume("machines")
    drained = prefect.ended(draining)
    assert drained["state_type"] == "COMPLETED", drained["state"]["message"]

    cluster.delete_record()
    (first,) = soon(lambda: prefect.runs(cluster.target))
    soon(lambda: "waiting (" in prefect.log(first))
    assert prefect.ended(prefect.start("sweep"))["state"]["message"] == "runs handed over: 0"

    prefect.set_state(first, "CANCELLING", "Cancelling")
    assert prefect.ended(first)["state_type"] == "CANCELLED"
    soon(lambda: not sandbox.management.get("Lease", "kube-system/kube-teardown.managedcluster.for-a-worker"))
    assert not deleted(sandbox, "machinedeployments")

    cluster.unstick("shop/web")
    assert prefect.ended(prefect.start("sweep"))["state"]["message"] == "runs handed over: 1"
    (second,) = (run for run in prefect.runs(cluster.target) if run["id"] != first["id"])
    assert prefect.ended(second)["state_type"] == "COMPLETED"
    assert not cluster.record()
    assert not left(cluster)
    assert not rbac.denied(sandbox)
