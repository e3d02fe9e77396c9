"""Clusters that deny writes to `kube-system`: the record, the Leases and the fence's probe go elsewhere."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from kube_teardown.errors import RefusedError, StoppedError
from kube_teardown.gate import status
from kube_teardown.kube import lease
from kube_teardown.kube.core import CONFIG_MAPS
from kube_teardown.sandbox.objects import is_deleting, key_of, new
from kube_teardown.targets import extension, lookup
from kube_teardown.targets.release import release
from tests.support import locked, rbac
from tests.support.direct import WAITS, context_for, in_background, new_run, options_for, run_directly, running
from tests.support.seen import disk_of, left, says, writes
from tests.support.waiting import eventually

OWN = "kube-teardown-state"
FENCE = ("ValidatingAdmissionPolicyBinding", "kube-teardown-fence")
RECORD = ("ConfigMap", f"{OWN}/kube-teardown")
GUARD = ("ValidatingWebhookConfiguration", "guard")
RELEASED_LEASE = "kube-system/kube-teardown.configmap.kube-teardown"
KEPT = "kube-teardown.dev/kept-steps"
BRIEF = replace(WAITS, lease=3)


@pytest.fixture
def cluster(sandbox):
    cluster = sandbox.cluster(record="context")
    cluster.add_node("base")
    return cluster


@pytest.fixture
def denied(sandbox, cluster, tmp_path):
    """The kubeconfig of an administrator whom a policy denies kube-system. The usual one is exempt."""
    kubeconfig = locked.administrator(sandbox, tmp_path)
    locked.lock_by_policy(sandbox.workload, kubeconfig)
    return kubeconfig


def ours(plane, kind):
    return sorted(key for key in map(key_of, plane.list(kind)) if "/kube-teardown" in key)


def lease_namespaces(plane):
    return {key.partition("/")[0] for key in ours(plane, "Lease")}


@contextmanager
def opened(cluster, waits=WAITS, **chosen):
    options = options_for(cluster.sandbox, **chosen)
    with closing(lookup.open_cluster(cluster.target, options, context_for(options, waits=waits))) as found:
        try:
            yield found
        finally:
            found.lock.release()


def lock(found):
    found.lock.acquire(print)
    return found.lock.extend(found.uids, found.workload, print)


def managed(sandbox, kubeconfig_user):
    """A ManagedCluster of the workload. A locked cluster has no machines in kube-system."""
    cluster = sandbox.cluster("registered")
    cluster.patch_record({"spec": {"machines": None}})
    data = {"kubeconfig": sandbox.workload.kubeconfig(kubeconfig_user)}
    sandbox.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=data))
    return cluster


def begin_keeping_volumes(cluster, denied):
    """Takes the fence away, so that only the record has the choice to keep."""
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    with running(cluster, kubeconfig=denied, keep_volumes=True) as first:
        first.blocker("load-balancer-cleanup")
    cluster.workload.delete(*FENCE)
    cluster.unstick("shop/web")


def hold_as_an_older_release(plane):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "an older release", "leaseDurationSeconds": 3, "renewTime": now}
    plane.apply(new("coordination.k8s.io/v1", "Lease", RELEASED_LEASE, spec=spec))


def test_a_teardown_that_is_denied_kube_system_is_seen_and_finished_by_one_that_is_not(sandbox, cluster, denied):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    with running(cluster, kubeconfig=denied, keep_volumes=True) as first:
        first.blocker("load-balancer-cleanup")
        assert (first.report.step("fence").notes, lease_namespaces(sandbox.workload)) == ([], {OWN})

        second = run_directly(cluster)
        assert (second.exit_code, second.cause) == (4, "lease-held")
        with opened(cluster) as found:
            seen = status.status(found)
        assert (seen.being_deleted, seen.run_alive) == (True, True)
        assert not first.ctx.is_stopped
    assert ours(sandbox.workload, "ConfigMap") == [RECORD[1]]
    forget = {"metadata": {"annotations": {KEPT: None}}}  # So that only the record has the choice to keep.
    sandbox.workload.patch(*FENCE, forget)
    cluster.unstick("shop/web")

    assert run_directly(cluster).outcome == "deleted"

    assert left(cluster, "load-balancer") == []
    assert disk_of(cluster, "shop/data") in left(cluster)
    assert ours(sandbox.workload, "ConfigMap") == ours(sandbox.workload, "Lease") == []


def test_a_teardown_in_kube_system_keeps_out_one_that_is_denied_it(sandbox, cluster, denied):
    cluster.add_load_balancer("shop/web", stuck=True)
    with running(cluster) as first:
        first.blocker("load-balancer-cleanup")
        assert run_directly(cluster, kubeconfig=denied).cause == "lease-held"
        assert not sandbox.workload.get("Namespace", OWN)

    second = run_directly(cluster, kubeconfig=denied)
    with opened(cluster, kubeconfig=denied) as found, pytest.raises(RefusedError, match="may not write"):
        release(found, print)

    assert (second.exit_code, second.cause) == (4, "forbidden")
    assert "record is ConfigMap kube-system/kube-teardown" in second.message
    assert ours(sandbox.workload, "ConfigMap") == ["kube-system/kube-teardown"]
    assert sandbox.workload.get(*FENCE)


@pytest.mark.parametrize("attempt", range(20 if os.environ.get("SOAK") else 4))
def test_of_runs_that_start_at_once_in_both_places_exactly_one_gets_the_lock(cluster, denied, attempt):
    with ExitStack() as exits, ThreadPoolExecutor() as pool:
        runs = [exits.enter_context(opened(cluster, **chosen)) for chosen in ({}, {"kubeconfig": denied})]
        if attempt % 2 == 0:  # Each has one Lease before either looks for the other.
            for found in reversed(runs):
                found.lock.acquire(print)
        start = threading.Barrier(len(runs))

        def gets_it(found):
            start.wait()
            try:
                lock(found)
            except RefusedError as error:
                found.lock.release()
                return error.cause
            return "held"

        assert sorted(pool.map(gets_it, runs)) == ["held", "lease-held"]


def test_a_run_outside_kube_system_stops_for_an_older_release_that_cannot_see_it(sandbox, cluster, denied):
    with opened(cluster, BRIEF, kubeconfig=denied) as found:
        lock(found)

        hold_as_an_older_release(sandbox.workload)
        eventually(lambda: "an older release" in found.ctx.lease_party)
        assert found.ctx.writes_until <= found.ctx.now()
        eventually(lambda: hold_as_an_older_release(sandbox.workload) or found.ctx.is_stopped)


@pytest.mark.parametrize("head_start", [0, 0.02, 0.2])
def test_in_a_race_with_an_older_release_only_that_one_goes_on(sandbox, cluster, denied, head_start):
    over = threading.Event()

    def older_release():
        over.wait(head_start)
        while not over.is_set():
            hold_as_an_older_release(sandbox.workload)
            over.wait(0.5)

    with opened(cluster, BRIEF, kubeconfig=denied) as found, ThreadPoolExecutor() as pool:
        older = pool.submit(older_release)
        try:
            lock(found)
            eventually(lambda: found.ctx.is_stopped)
            assert found.ctx.writes_until < found.ctx.now()
        except (RefusedError, StoppedError) as error:
            assert error.cause in ("lease-held", "lease-lost")  # noqa: PT017
        finally:
            over.set()
        older.result()


def test_the_lack_of_a_role_is_named_and_makes_no_second_record(sandbox, cluster, tmp_path):
    kubeconfig = rbac.confine(cluster, tmp_path)["KUBECONFIG"]  # Without the role for context/.

    report = run_directly(cluster, kubeconfig=kubeconfig)

    assert (report.exit_code, report.cause) == (4, "forbidden")
    assert "create configmaps in kube-system" in report.message
    assert not sandbox.workload.get("Namespace", OWN)


def test_an_ordinary_run_asks_twice_and_writes_only_to_kube_system(sandbox, cluster):
    assert run_directly(cluster).outcome == "deleted"

    requests = [r for r in sandbox.audit("teardown") if OWN in (r.namespace, r.name)]
    assert [(r.verb, r.resource) for r in requests] == [("get", "namespaces")] * 2


def test_what_the_provider_manages_is_refused_first_with_a_way_out(sandbox, cluster, denied):
    for key in ("kube-system/ingress", "shop/web"):
        cluster.add_load_balancer(key)

    report = run_directly(cluster, kubeconfig=denied)

    (blocker,) = (blocker for step in report.steps for blocker in step.blockers)
    assert (report.exit_code, blocker.namespace, blocker.name) == (4, "kube-system", "ingress")
    assert "--keep-load-balancers" in blocker.remedy
    assert sandbox.workload.get("Service", "shop/web")
    assert run_directly(cluster, kubeconfig=denied, keep_load_balancers=True).outcome == "deleted"


@pytest.mark.without_prefect
@pytest.mark.parametrize("cloud", ["gcp", "azure"])
def test_a_claim_that_the_provider_manages_is_left_by_a_sign_on_its_volume(sandbox, teardown, tmp_path, cloud):
    cluster = sandbox.cluster("ci-1", "context", cloud=cloud, latency=0)
    cluster.add_machines(1)
    for key in ("kube-system/metrics", "shop/data"):
        cluster.add_claim(key)
    administrator = locked.administrator(sandbox, tmp_path)
    locked.lock_by_policy(sandbox.workload, administrator)
    env = cluster.cloud.credentials_env() | {"KUBECONFIG": administrator}

    def delete():
        return teardown("delete", cluster.target, "--cloud", "auto", "--yes", env=env)

    volume = sandbox.workload.get("PersistentVolumeClaim", "kube-system/metrics")["spec"]["volumeName"]
    remedies = [blocker["remedy"] for blocker in delete().step("preflight")["blockers"]]
    assert says(remedies, f"annotate the PersistentVolume {volume} with kube-teardown.dev/keep=true")
    sandbox.workload.patch(
        "PersistentVolume", volume, {"metadata": {"annotations": {"kube-teardown.dev/keep": "true"}}}
    )

    assert delete().exit_code == 0

    assert [key_of(claim) for claim in sandbox.workload.list("PersistentVolumeClaim")] == ["kube-system/metrics"]
    assert [volume in name for name in left(cluster) if "pvc-" in name] == [True]


@pytest.mark.server
def test_an_authorizer_that_denies_kube_system_and_then_the_fence(pytestconfig, tmp_path):
    with locked.locked_by_authorizer(pytestconfig.getoption("--crds"), tmp_path) as (sandbox, reserved):
        cluster = sandbox.cluster(record="context")
        cluster.add_node("base")
        cluster.add_load_balancer("shop/web")
        cluster.add_load_balancer("kube-system/ingress")
        administrator = locked.administrator(sandbox, tmp_path)

        refused = run_directly(cluster, kubeconfig=administrator)
        assert says((b.remedy for step in refused.steps for b in step.blockers), "No role allows that")
        sandbox.workload.delete("Service", "kube-system/ingress")

        report = run_directly(cluster, kubeconfig=administrator)
        assert (report.outcome, report.step("fence").notes) == ("deleted", [])
        assert not sandbox.workload.get("Service", "shop/web")
        with opened(cluster, kubeconfig=administrator) as found:
            release(found, print)
        assert not sandbox.workload.get(*FENCE)

        reserved.add("validatingadmissionpolicies")
        kubeconfig = locked.confined(sandbox, tmp_path)
        report = run_directly(managed(sandbox, locked.IN_WORKLOAD), kubeconfig=kubeconfig)
        assert report.outcome == "deleted", report.message
        assert says(report.step("fence").notes, "allows no fence")
        assert says(report.not_checked, "no fence stood")
        assert not says(report.not_checked, "at work")


def test_a_webhook_that_denies_kube_system(sandbox, cluster, tmp_path):
    cluster.add_load_balancer("shop/web")
    administrator = locked.administrator(sandbox, tmp_path)

    with locked.locked_by_webhook(sandbox.workload, administrator, tmp_path):
        first = run_directly(cluster, kubeconfig=administrator)
        assert says([first.message], "hands off", f"create the namespace {OWN}")
        sandbox.workload.create(new("v1", "Namespace", OWN))

        report = run_directly(cluster, kubeconfig=administrator)

    assert (report.outcome, report.step("fence").notes, left(cluster, "load-balancer")) == ("deleted", [], [])
    assert not is_deleting(sandbox.workload.get("Namespace", OWN))


@pytest.mark.parametrize("has_namespace", [False, True])
@pytest.mark.parametrize("kind", [lease.LEASES, CONFIG_MAPS], ids=["leases", "configmaps"])
def test_a_policy_on_the_object_is_named_and_makes_no_namespace(sandbox, cluster, tmp_path, kind, has_namespace):
    if has_namespace:
        sandbox.workload.create(new("v1", "Namespace", OWN))
    administrator = locked.administrator(sandbox, tmp_path)
    locked.deny_everywhere(sandbox.workload, administrator, kind, "needs an owner label")

    report = run_directly(cluster, kubeconfig=administrator)

    assert "needs an owner label" in report.message
    assert "grant" not in report.message.lower()
    assert bool(sandbox.workload.get("Namespace", OWN)) == has_namespace


@pytest.mark.parametrize("resource", ["leases", "configmaps"])
def test_a_denial_that_passes_moves_nothing_out_of_kube_system(sandbox, cluster, resource):
    sandbox.workload.create(new("v1", "Namespace", OWN))
    faults = cluster.behind_proxy()
    faults.script(403, "POST", f"kube-system/{resource}")

    assert run_directly(cluster).outcome == "deleted"

    assert faults.counts["403"] == 1
    assert [write for write in writes(sandbox) if write.namespace == OWN] == []


def test_a_webhook_that_does_not_answer_moves_nothing_out_of_kube_system(sandbox, cluster, tmp_path, closed_port):
    sandbox.workload.create(new("v1", "Namespace", OWN))
    administrator = locked.administrator(sandbox, tmp_path)
    with locked.locked_by_webhook(sandbox.workload, administrator, tmp_path):
        dead = {"webhooks": sandbox.workload.get(*GUARD)["webhooks"]}
        dead["webhooks"][0]["clientConfig"]["url"] = closed_port
        sandbox.workload.patch(*GUARD, dead)

    report = run_directly(cluster, kubeconfig=administrator)

    assert "guard.example.com" in report.message
    assert [r for r in sandbox.audit() if r.namespace == OWN and r.verb == "create" and r.resource == "leases"] == []


def test_the_roles_for_locked_clusters_are_enough_under_a_policy(sandbox, cluster, denied, tmp_path):
    cluster.add_load_balancer("shop/web")

    report = run_directly(cluster, kubeconfig=locked.confined(sandbox, tmp_path))

    assert (report.outcome, report.step("fence").notes) == ("deleted", []), report.message
    assert not sandbox.workload.get("Service", "shop/web")
    assert not says(report.not_checked, "at work")


@pytest.mark.parametrize("asker", ["denied", "exempt"])
def test_a_sweeps_run_outside_kube_system_makes_way_for_a_person(sandbox, cluster, denied, asker):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = new_run(cluster.target, options_for(sandbox, kubeconfig=denied))
    run.ctx.unattended = "sweep"
    with in_background(run) as sweeps:
        sweeps.blocker("load-balancer-cleanup")
        with running(cluster, **({"kubeconfig": denied} if asker == "denied" else {})) as persons:
            assert sweeps.wait().cause == "yielded"
            run.close()
            cluster.unstick("shop/web")
            assert persons.wait().outcome == "deleted"
    assert ours(sandbox.workload, "Lease") == []


def test_a_locked_management_cluster_shows_its_run_to_sweeps_status_and_extend(sandbox, cluster, denied):
    locked.lock_by_policy(sandbox.management, denied)
    registered = managed(sandbox, "limited")
    with opened(registered, kubeconfig=denied) as found, opened(registered) as other:
        assert lock(found) == []
        assert lease_namespaces(sandbox.management) == lease_namespaces(sandbox.workload) == {OWN}

        assert lease.holder(other.management, other.stored.lease_name)
        assert status.status(other).run_alive
        with pytest.raises(RefusedError, match="holds its Lease"):
            extension.extend(registered.target, "1h", other.options, other.ctx)
        assert run_directly(cluster).cause == "lease-held"


def test_another_record_obeys_one_outside_kube_system_and_release_removes_it(sandbox, cluster, denied):
    begin_keeping_volumes(cluster, denied)

    report = run_directly(managed(sandbox, "limited"))

    assert says(report.step("preflight").notes, "another record of this cluster keeps volumes")
    assert disk_of(cluster, "shop/data") in left(cluster)
    with opened(cluster, kubeconfig=denied) as found:
        release(found, print)
    assert not sandbox.workload.get(*RECORD)


def test_of_two_records_the_one_in_kube_system_leads_and_the_others_choice_to_keep_holds(sandbox, cluster, denied):
    begin_keeping_volumes(cluster, denied)
    sandbox.workload.create(new("v1", "ConfigMap", "kube-system/kube-teardown"))

    report = run_directly(cluster)

    assert says(report.step("preflight").notes, "another record of this cluster keeps volumes")
    assert (report.outcome, ours(sandbox.workload, "ConfigMap")) == ("deleted", [RECORD[1]])
    assert disk_of(cluster, "shop/data") in left(cluster)


def test_a_dead_runs_lease_in_kube_system_is_waited_out_and_counts_again_if_it_is_renewed(sandbox, cluster, denied):
    hold_as_an_older_release(sandbox.workload)
    with opened(cluster, BRIEF, kubeconfig=denied) as found:
        lock(found)
        granted = found.ctx.writes_until
        eventually(lambda: found.ctx.writes_until > granted + BRIEF.lease)

        eventually(lambda: hold_as_an_older_release(sandbox.workload) or found.ctx.is_stopped)


def test_a_run_in_kube_system_that_was_taken_for_dead_stops_when_it_comes_back(sandbox, cluster, denied):
    faults = cluster.behind_proxy()
    with opened(cluster, BRIEF) as stalled, opened(cluster, BRIEF, kubeconfig=denied) as later:
        lock(stalled)
        faults.refuse()
        lock(later)
        faults.heal()

        eventually(lambda: stalled.ctx.is_stopped)
        assert stalled.ctx.writes_until < stalled.ctx.now()


def test_a_run_that_may_not_read_the_other_leases_outwaits_their_holder(sandbox, cluster, denied, tmp_path):
    older = rbac.confine(cluster, tmp_path, "context")["KUBECONFIG"]
    with opened(cluster, BRIEF, kubeconfig=denied) as first, opened(cluster, BRIEF, kubeconfig=older) as blind:
        lock(first)
        lock(blind)

        assert first.ctx.writes_until < first.ctx.now()
        eventually(lambda: first.ctx.is_stopped)


def test_where_neither_namespace_takes_a_write_both_denials_are_named(sandbox, cluster, denied):
    locked.deny_new_namespaces(sandbox.workload, denied, "ask for a namespace")

    report = run_directly(cluster, kubeconfig=denied)

    assert (report.exit_code, report.cause) == (4, "forbidden")
    assert says([report.message], locked.POLICY, "ask for a namespace", f"Create the namespace {OWN}, and grant")


def test_our_namespace_being_deleted_is_explained(sandbox, cluster, denied):
    sandbox.workload.create(new("v1", "Namespace", OWN))
    sandbox.workload.delete("Namespace", OWN)

    report = run_directly(cluster, kubeconfig=denied)

    assert (report.exit_code, "is being deleted" in report.message) == (4, True)


def plant(sandbox, namespace):
    """A record that opts in to deleting more, as whoever may write in that namespace can make one."""
    sandbox.workload.apply(new("v1", "Namespace", namespace))
    opt_in = {"annotations": {"kube-teardown.dev/opt-ins": "delete-external-resources"}}
    sandbox.workload.create(new("v1", "ConfigMap", f"{namespace}/kube-teardown", opt_in))


def test_a_record_in_an_ordinary_namespace_is_not_read(sandbox, cluster, denied):
    for namespace in ("default", "kube-teardown"):
        plant(sandbox, namespace)

    with opened(cluster, kubeconfig=denied) as found:
        lock(found)
        found.record.refresh()
        assert (found.stored.obj.uid, found.deletes_external_resources) == ("", False)


@pytest.mark.parametrize("fence", ["none", "of an earlier teardown"])
def test_a_record_that_a_tenant_made_in_our_namespace_is_refused_and_can_be_released(sandbox, cluster, fence):
    if fence != "none":
        assert run_directly(cluster).outcome == "deleted"
    plant(sandbox, OWN)
    before = len(writes(sandbox))

    report = run_directly(cluster)

    assert (report.exit_code, writes(sandbox)[before:]) == (4, [])
    assert says([report.message], f"{RECORD[1]} is not obeyed", f"teardown release {cluster.target}")
    with opened(cluster) as found:
        release(found, print)
    assert run_directly(cluster).outcome == "deleted"


def test_a_denial_that_passes_does_not_make_a_tenants_record_count(sandbox, cluster):
    plant(sandbox, OWN)
    cluster.behind_proxy().script(403, "POST", "kube-system/configmaps")

    assert "is not obeyed" in run_directly(cluster).message


def test_a_record_that_is_planted_after_the_guards_is_refused_too(sandbox, cluster):
    sandbox.workload.create(new("v1", "Namespace", OWN))
    with opened(cluster) as found:
        found.record.guard()
        plant(sandbox, OWN)
        found.record.refresh()

        with pytest.raises(RefusedError, match="is not obeyed"):
            found.record.begin({})


@pytest.mark.without_prefect
def test_plan_and_status_write_nothing_and_release_names_the_right_namespace(sandbox, cluster, denied, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)

    def said_by(command, *flags):
        result = teardown(command, cluster.target, *flags, env={"KUBECONFIG": denied}, json=False)
        assert "kube-system" not in result.output
        return result

    assert [said_by(command).exit_code for command in ("plan", "status")] == [0, 0]
    assert not sandbox.workload.get("Namespace", OWN)
    with running(cluster, kubeconfig=denied) as first:
        first.blocker("load-balancer-cleanup")
        refused = said_by("release", "--yes")
        assert (refused.exit_code, f"{OWN}/kube-teardown.configmap" in refused.output) == (4, True)
    before = sandbox.workload.get(*RECORD)
    assert "shop/web" in said_by("plan").output
    assert "shop/web" in said_by("status").output
    assert sandbox.workload.get(*RECORD) == before

    assert RECORD[1] in said_by("release", "--yes").output

    assert (sandbox.workload.get(*RECORD), sandbox.workload.get(*FENCE)) == (None, None)
    assert not is_deleting(sandbox.workload.get("Namespace", OWN))


def test_only_the_management_cluster_is_locked_and_its_roles_are_enough(sandbox, tmp_path):
    cluster = sandbox.cluster("a1b2")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", stuck=True)
    locked.lock_by_policy(sandbox.management, locked.administrator(sandbox, tmp_path))
    kubeconfig = rbac.confine(cluster, tmp_path)["KUBECONFIG"]

    refused = run_directly(cluster, kubeconfig=kubeconfig)
    assert (refused.exit_code, "deploy/locked/" in refused.message) == (4, True)
    assert not is_deleting(cluster.record())

    for body in rbac.manifests("locked/management.yaml"):
        sandbox.management.apply(body)
    with running(cluster, kubeconfig=kubeconfig) as run:
        run.blocker("load-balancer-cleanup")
        assert (lease_namespaces(sandbox.management), lease_namespaces(sandbox.workload)) == ({OWN}, {"kube-system"})
        assert run_directly(cluster).cause == "lease-held"
        cluster.unstick("shop/web")
        assert run.wait().outcome == "deleted"
    assert (ours(sandbox.management, "Lease"), sandbox.workload.get("Namespace", OWN)) == ([], None)


def test_the_first_releases_roles_take_the_lock_with_nothing_to_report(sandbox, tmp_path):
    cluster = sandbox.cluster("a1b2")
    kubeconfig = rbac.confine(cluster, tmp_path, folder_of_roles=rbac.RELEASED)["KUBECONFIG"]

    with opened(cluster, kubeconfig=kubeconfig) as found:
        found.lock.acquire(print)
        assert found.lock.extend(found.uids, None, print) == []
        assert lease_namespaces(sandbox.management) == {"kube-system"}
