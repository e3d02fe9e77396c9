"""The target kind/ and kind as a control plane, against the real `kind` program over a stand-in for Docker."""

import os
import subprocess
from contextlib import ExitStack
from unittest import mock

import pytest
import yaml

from kube_teardown.sandbox import identities
from kube_teardown.sandbox.controllers.kind import AUTHORITY, Kind
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.sandbox.standins import cluster_api
from kube_teardown.sandbox.standins.docker import DockerError
from tests.support.blocking import blocked
from tests.support.direct import blocked_at
from tests.support.machines import by_target, names, with_cluster_api
from tests.support.relay import relayed
from tests.support.seen import left, says, writes
from tests.support.setups import mark, tag_to_keep

pytestmark = pytest.mark.without_prefect

ONLY_THE_NEIGHBOUR = ["ci-12-control-plane", "ci-12-worker"], ["kind-ci-12"]


@pytest.fixture
def kind(sandbox, kind_program):
    kind = Kind(sandbox)
    kind.add_cluster("ci-12", sandbox.management)
    return kind


def what_kind_has(kind):
    contexts = yaml.safe_load(kind.kubeconfig.read_text())["contexts"]
    return sorted(kind.docker.containers), sorted(context["name"] for context in contexts)


def lead_to(cluster, url):
    data = {"kubeconfig": cluster.workload.kubeconfig(url=url)}
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=data))


def why_blocked(result):
    (blocker,) = result.step("preflight")["blockers"]
    assert result.exit_code == 3
    return blocker["reason"], blocker["remedy"]


def test_a_running_cluster_is_emptied_and_released_before_kind_deletes_it(sandbox, kind, teardown, real_teardown):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_node("ci-1-control-plane")
    cluster.add_load_balancer("shop/web")
    seen = []

    def fail():
        raise DockerError("the device is busy")

    def vanish():
        leases = [lease for lease in cluster.workload.list("Lease") if "teardown" in lease["metadata"]["name"]]
        seen.append((cluster.record(), leases, left(cluster)))
        server.close()

    with ExitStack() as server:
        kind.add_cluster("ci-1", cluster.workload, server.enter_context(relayed(cluster.workload.url)))
        assert teardown("plan", "kind/ci-1", env=kind.env).step("control-plane")["resources"][0]["name"] == "ci-1"
        assert teardown("delete", "kind/ci-1", "--yes", "--workload-gone", env=kind.env).exit_code == 4
        kind.docker.before_removal = fail
        failed = blocked(teardown, by_target(sandbox, "kind/ci-1"), "the device is busy", env=kind.env)
        assert failed.blockers == ["KindCluster ci-1"]
        kind.docker.before_removal = vanish

        result = real_teardown("delete", "kind/ci-1", "--yes", env=kind.env)

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert seen == [(None, [], [])]
    assert what_kind_has(kind) == ONLY_THE_NEIGHBOUR
    assert teardown("delete", "kind/ci-1", "--yes", env=kind.env).exit_code == 2


def test_a_stopped_cluster_is_deleted_only_with_workload_gone(sandbox, kind, teardown):
    record = sandbox.cluster("registered")
    first, *_ = kind.add_cluster("ci-1", record.workload, control_planes=2)

    def delete(*flags):
        return teardown("delete", "kind/ci-1", "--yes", *flags, env=kind.env)

    first.is_running = False
    partly = delete("--workload-gone")
    assert (partly.exit_code, "may be alive" in partly.report["message"]) == (3, True)

    kind.stop_cluster("ci-1")
    reason, remedy = why_blocked(delete())
    start, go_on = (line.rpartition(": ")[2] for line in remedy.splitlines())
    assert ("ci-1 is stopped" in reason, go_on) == (True, "--workload-gone")
    subprocess.run(["/bin/sh", "-c", start], env=kind.env, check=True)
    assert all(container.is_running for container in kind.docker.containers.values())

    kind.stop_cluster("ci-1")
    mark(record.management, "ManagedCluster", "registered", {"kube-teardown.dev/protect": "true"})
    protected = delete(go_on)
    assert (protected.exit_code, "managed/registered is the same cluster" in protected.report["message"]) == (4, True)

    first.files[AUTHORITY] = "that of no record"
    keeping = delete(go_on, "--keep-volumes")
    assert (keeping.exit_code, "would go with it" in keeping.report["message"]) == (4, True)
    result = delete(go_on)

    assert (result.exit_code, result.report["outcome"], what_kind_has(kind)) == (0, "deleted", ONLY_THE_NEIGHBOUR)
    assert any("was stopped: its keep and protect signs" in line for line in result.report["not_checked"])
    assert not writes(sandbox)


def test_a_cluster_that_kind_deleted_only_in_part_goes_with_workload_gone(sandbox, kind, teardown):
    first, _ = kind.add_cluster("ci-1", sandbox.workload)
    del kind.docker.containers[first.name]

    reason, remedy = why_blocked(teardown("delete", "kind/ci-1", "--yes", env=kind.env))
    result = teardown("delete", "kind/ci-1", "--yes", remedy.rpartition(": ")[2], env=kind.env)

    assert ("has no control plane container" in reason, "start" in remedy) == (True, False)
    assert (result.exit_code, what_kind_has(kind)) == (0, ONLY_THE_NEIGHBOUR)


def test_a_kubeconfig_that_is_cut_off_is_not_shown(sandbox, kind, teardown):
    first, _ = kind.add_cluster("ci-1", sandbox.workload)

    def cut_off(path):
        raise DockerError(first.files[path])

    first.read = cut_off
    result = teardown("delete", "kind/ci-1", "--yes", "--workload-gone", env=kind.env)

    assert (result.exit_code, "failed to get cluster internal kubeconfig" in result.output) == (1, True)
    assert sandbox.workload.context()[2] not in result.output


def test_without_the_program_the_error_says_so(teardown, tmp_path):
    result = teardown("delete", "kind/ci-1", "--yes", env={"PATH": str(tmp_path)})

    assert result.exit_code == 1
    assert "`kind` is not on PATH" in result.stderr


@pytest.fixture
def managed(sandbox):
    cluster = sandbox.cluster("ci-1")
    cluster.patch_record({"spec": {"controlPlane": {"type": "kind"}}})
    return cluster


def test_a_managed_cluster_goes_only_if_kinds_cluster_is_the_records(sandbox, kind, managed, teardown):
    def refusal():
        result = teardown("delete", managed.target, "--yes", env=kind.env)
        assert (result.exit_code, writes(sandbox)) == (4, [])
        return result.report["message"]

    assert "run this where it was made" in refusal()
    kind.add_cluster("ci-1", sandbox.management)
    assert "is not that of" in refusal()
    kind.stop_cluster("ci-1")
    assert "is not that of" in refusal()
    kind.add_cluster("ci-1", managed.workload)

    assert teardown("delete", managed.target, "--yes", env=kind.env).exit_code == 0
    assert (managed.record(), what_kind_has(kind)) == (None, ONLY_THE_NEIGHBOUR)


def test_cluster_apis_control_plane_is_named_as_kept_if_the_one_that_goes_is_kinds(sandbox, kind, teardown):
    cluster = sandbox.cluster("ci-1")
    with_cluster_api(cluster).add_deployment(1)
    kind.add_cluster("ci-1", cluster.workload)
    machines = {"type": "cluster-api", "namespace": cluster_api.NAMESPACE}
    cluster.patch_record({"spec": {"machines": machines, "controlPlane": {"type": "kind"}}})

    result = teardown("delete", cluster.target, "--yes", env=kind.env)

    kept = [row["name"] for row in result.step("nodes")["resources"] if row["action"] == "keep"]
    assert (result.exit_code, len(kept)) == (0, 1)
    assert kept == names(sandbox.management, "Machine.cluster.x-k8s.io")


def test_cluster_apis_cluster_is_named_as_left_also_by_a_rerun_that_is_past_nodes(sandbox, kind, teardown):
    cluster = sandbox.cluster("ci-1", aws=True)
    system = with_cluster_api(cluster)
    (instance,) = left(cluster)
    tag_to_keep(sandbox, instance)  # It stays, so its tag is no cause to refuse.
    system.add_deployment(1)
    kind.add_cluster("ci-1", cluster.workload)
    machines = {"type": "cluster-api", "namespace": cluster_api.NAMESPACE}
    cluster.patch_record({"spec": {"machines": machines, "controlPlane": {"type": "kind"}}})
    assert teardown("plan", cluster.target, env=kind.env).exit_code == 0
    sandbox.aws.faults.denied.add("*")
    with mock.patch.dict(os.environ, kind.env):
        assert blocked_at(cluster, "AccessDenied").step("nodes").state == "done"
    sandbox.aws.faults.denied.clear()

    result = teardown("delete", cluster.target, "--yes", env=kind.env)

    assert (result.exit_code, left(cluster)) == (0, [instance])
    assert says(result.report["not_checked"], "Cluster fleet/ci-1", "left alone")


def test_a_stopped_managed_cluster_goes_if_its_authority_is_the_records(
    sandbox, kind, managed, teardown, closed_port, tmp_path
):
    first, _ = kind.add_cluster("ci-1", managed.workload, closed_port)
    lead_to(managed, closed_port)
    kind.stop_cluster("ci-1")

    def delete(*flags):
        return teardown("delete", managed.target, "--yes", *flags, env=kind.env)

    reason, remedy = why_blocked(delete())
    assert "ci-1 is stopped" in reason
    assert "docker start ci-1-control-plane ci-1-worker\n" in remedy
    ours, first.files[AUTHORITY] = first.files[AUTHORITY], "a namesake's"
    assert (delete("--workload-gone").exit_code, writes(sandbox)) == (4, [])
    del first.files[AUTHORITY]
    assert "`teardown delete kind/ci-1 --workload-gone`" in delete("--workload-gone").report["message"]
    first.files[AUTHORITY] = ours
    managed.management.delete("Secret", managed.home.kubeconfig_key)
    for first.is_running in (True, False):
        unproven = delete("--workload-gone")
        assert (unproven.exit_code, "only its name shows" in unproven.report["message"]) == (4, True)
    assert not writes(sandbox)

    def fail():
        raise DockerError("the device is busy")

    lead_to(managed, closed_port)
    kind.docker.before_removal = fail
    blocked(teardown, managed, "the device is busy", "--workload-gone", env=kind.env)
    kind.docker.before_removal = lambda: None
    (home := tmp_path / "namesake").mkdir()
    identities.write_certificates(home)
    first.files[AUTHORITY] = (home / "ca.crt").read_text()
    renewed = {"kubeconfig": kubeconfig_text({"ci-1": (closed_port, home / "ca.crt", "token")})}
    managed.management.apply(new("v1", "Secret", managed.home.kubeconfig_key, stringData=renewed))
    assert "is not that of" in delete("--workload-gone").report["message"]
    kind.add_cluster("ci-1", running := sandbox.neighbour)
    renewed = {"kubeconfig": running.kubeconfig()}
    managed.management.apply(new("v1", "Secret", managed.home.kubeconfig_key, stringData=renewed))
    assert "is not that of" in delete().report["message"]
    kind.add_cluster("ci-1", managed.workload, closed_port)
    kind.stop_cluster("ci-1")
    managed.management.delete("Secret", managed.home.kubeconfig_key)

    result = delete("--workload-gone")

    assert (result.exit_code, managed.record(), what_kind_has(kind)) == (0, None, ONLY_THE_NEIGHBOUR)
    assert any("was stopped: its keep and protect signs" in line for line in result.report["not_checked"])
