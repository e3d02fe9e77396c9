import pytest

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.tke import API, MACHINE, Tke
from kube_teardown.systems.tke.machines import MACHINES, update
from kube_teardown.targets import lookup
from tests.support.direct import blocked_at, machine_run, options_for
from tests.support.machines import SECRET, delete_one, names, perform, tear_down
from tests.support.seen import deleted, writes


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster("ci-1")


@pytest.fixture
def tke(cluster):
    return Tke(cluster)


def test_conflicts_are_retried_and_what_is_done_already_is_not_repeated(sandbox, cluster, tke):
    management = sandbox.management
    tke.add_machine("mc-conflict", "10.0.0.1")
    tke.add_machine("mc-finalized", "10.0.0.2", finalizers=[])
    cluster.workload.delete("Node", "10.0.0.2")
    management.delete(MACHINE, "mc-finalized")
    management.patch(MACHINE, "mc-finalized", {"status": {"phase": "Terminating"}}, "status")
    tke.faults.script(409, "PUT", "/status", times=2)
    tke.faults.script(409, "PUT", "/finalize", times=2)

    assert tear_down(sandbox, cluster.target).exit_code == 0
    assert (tke.faults.counts["409"], names(management, MACHINE)) == (4, [])
    assert [r.verb for r in writes(sandbox) if r.name == "mc-finalized"] == ["delete"]


def test_anothers_token_and_a_node_that_stays_hold_up_only_their_own_machines(sandbox, cluster, tke):
    tke.add_machine("mc-token", "10.0.0.1", finalizers=["backup", "machine"])
    tke.add_machine("mc-node", "10.0.0.2")
    tke.add_machine("mc-free", "10.0.0.3")
    cluster.workload.patch("Node", "10.0.0.2", {"metadata": {"finalizers": ["a.invalid/b"]}})

    report = blocked_at(cluster, "backup", "a.invalid/b")

    blockers = {str(blocker): blocker.reason for blocker in report.step("nodes").blockers}
    assert (report.exit_code, sorted(blockers)) == (3, ["Machine mc-token", "Node 10.0.0.2"])
    assert "backup" in blockers["Machine mc-token"]
    tokens = {m["metadata"]["name"]: m["spec"]["finalizers"] for m in sandbox.management.list(MACHINE)}
    assert tokens == {"mc-token": ["backup"], "mc-node": ["machine"]}


def test_an_update_leaves_alone_a_machine_that_is_live_gone_or_another(sandbox, tke):
    tke.add_machine("mc-a", "10.0.0.1", password=SECRET)
    api = lookup.connect(options_for(sandbox))
    machine = api.get(MACHINES, "mc-a")
    assert SECRET not in repr(machine) + machine.model_dump_json()

    update(api, machine, "finalize", pytest.fail)
    sandbox.management.patch(MACHINE, "mc-a", {"metadata": {"finalizers": None}})
    sandbox.management.delete(MACHINE, "mc-a")
    update(api, machine, "finalize", pytest.fail)
    tke.add_machine("mc-a", "10.0.0.2")
    sandbox.management.delete(MACHINE, "mc-a")
    with pytest.raises(TeardownError, match="replaced by another"):
        update(api, machine, "finalize", pytest.fail)
    assert not writes(sandbox)


def test_a_machine_that_another_finishes_under_our_hands_is_no_error(sandbox, tke):
    tke.add_machine("mc-a", "10.0.0.1")
    sandbox.management.delete(MACHINE, "mc-a")
    api = lookup.connect(options_for(sandbox))

    def finish(_):
        sandbox.management.patch(MACHINE, "mc-a", {"metadata": {"finalizers": None}})

    update(api, api.get(MACHINES, "mc-a"), "finalize", finish)

    assert [r.verb for r in writes(sandbox)] == ["update"]
    assert not names(sandbox.management, MACHINE)


def test_neither_another_clusters_machine_nor_a_node_that_took_the_name_is_deleted(sandbox, cluster, tke):
    tke.add_machine("mc-a", "10.0.0.1")
    tke.add_machine("mc-theirs", "10.0.0.2", clusterName="ci-12")
    assert delete_one(sandbox, "tke/mc-theirs", cluster.target).exit_code == 4

    with machine_run(sandbox, "tke/mc-a", cluster.target) as run:
        perform(run, "preflight")
        cluster.workload.delete("Node", "10.0.0.1")
        cluster.workload.create(new("v1", "Node", "10.0.0.1"))
        assert perform(run, "cordon", "drain", "detach", "delete", "verify").exit_code == 0

    assert names(sandbox.management, MACHINE) == ["mc-theirs"]
    assert not deleted(sandbox, "nodes")


def test_a_node_with_a_host_name_and_no_label_is_found_by_its_address(sandbox, cluster, tke):
    management = sandbox.management
    tke.add_machine("mc-4", "10.0.0.1", "host-4", labelled=False)
    tke.add_machine("mc-6", "FD00:0:0::0001", "host-6", labelled=False)
    for name, type in (("twin", "InternalIP"), ("gateway", "ExternalIP")):
        cluster.workload.create(new("v1", "Node", name, status={"addresses": [{"type": type, "address": "10.0.0.1"}]}))

    def is_refused():
        report = tear_down(sandbox, cluster.target)
        return (report.exit_code, "spec.machines.uid" in report.message) == (4, True)

    assert is_refused(), "an address that two Nodes have names neither, so only some machines have a Node"
    cluster.workload.delete("Node", "twin")
    management.create(new(API, "Machine", "mc-theirs", spec={"clusterName": "ci-12", "ip": "10.0.0.1"}))
    assert is_refused(), "another cluster has that address too"
    management.patch(MACHINE, "mc-theirs", {"spec": {"ip": "10.0.0.2"}})

    assert tear_down(sandbox, cluster.target).exit_code == 0
    assert (names(management, MACHINE), names(cluster.workload, "Node")) == (["mc-theirs"], ["gateway"])


def test_a_repeated_address_does_not_make_a_neighbours_machines_ours(sandbox, cluster, tke):
    management = sandbox.management
    tke.add_machine("mc-ours", "10.0.0.1")
    cluster.workload.create(new("v1", "Node", "10.0.0.9"))  # A master, which has no Machine.
    for name, hosts in (("ci-12", [1]), ("ci-13", [7, 8, 9])):
        for n in hosts:
            management.create(new(API, "Machine", f"mc-{n}", spec={"clusterName": name, "ip": f"10.0.0.{n}"}))
        cluster.patch_record({"spec": {"machines": {"clusterName": name}}})

        report = tear_down(sandbox, cluster.target)

        assert (report.exit_code, "spec.machines.uid" in report.message, writes(sandbox)) == (4, True, [])
