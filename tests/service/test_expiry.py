"""`extend`, and what sweeps tell Prefect about the fleet."""

import shlex
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from prefect.client.schemas.objects import FlowRun
from prefect.settings import PREFECT_API_URL, temporary_settings

from kube_teardown.flows.runtime import bulletin
from kube_teardown.gate.teardown import Teardown
from kube_teardown.sandbox.objects import new
from kube_teardown.targets import due, expiry, extension, formats, lookup
from kube_teardown.targets.sweep import Sweep
from tests.cli.test_fleet import PROTECTED, add_record
from tests.support.direct import context_for, options_for, perform_all, running
from tests.support.prefect_api import soon
from tests.support.records import deleted_by_hand, expired, is_alive
from tests.support.seen import annotate, writes
from tests.support.waiting import eventually
from tests.targets.test_manifests import CLEAN

TARGET = "managed/ci-1"


def record_of(sandbox, target=TARGET):
    return lookup.open_cluster(target, options_for(sandbox)).stored


@pytest.mark.without_prefect
def test_no_old_file_undoes_an_extension(sandbox, teardown, tmp_path):
    def kubectl(*words):
        return subprocess.check_output(["kubectl", *map(str, words)], env=sandbox.env(), text=True)

    def saved(name):
        body = yaml.safe_load(kubectl("get", "managedcluster", "ci-1", "-o", "yaml"))
        del body["metadata"]["resourceVersion"]  # With it, the server rejects the file.
        (tmp_path / name).write_text(yaml.safe_dump(body))
        return tmp_path / name

    (old := tmp_path / "old.yaml").write_text(CLEAN.replace("8h", "1s"))
    teardown("register", old)
    eventually(lambda: due.why_due(record_of(sandbox)))
    before = saved("before.yaml")
    assert "extended: it expires at" in teardown("extend", TARGET, "1h").stdout
    between = saved("between.yaml")
    promised = teardown("extend", TARGET, "2d", "-o", "json").report["expires_at"]
    shorter = teardown("extend", TARGET, "1m", "-o", "json").report
    assert (shorter["expires_at"], shorter["changed"]) == (promised, False)

    # As an older release registers: under the same field manager, and with no format.
    kubectl("apply", "--server-side", "--field-manager=kube-teardown", "-f", old)
    assert record_of(sandbox).annotations["kube-teardown.dev/format"] == "2"
    for file in (before, between, old):
        assert teardown("register", file).stderr == ""
        for way in ((), ("--server-side",)):
            kubectl("apply", *way, "-f", file)
            (record := record_of(sandbox)).guard()
            assert expiry.show(expiry.expires_at(record)) == promised
            assert not formats.was_begun(record.annotations)

    swept = teardown("sweep", "--yes")
    assert (swept.exit_code, swept.reports, record_of(sandbox).is_being_deleted) == (0, [], False)
    assert "was extended" in teardown("sweep", "--dry-run").report["why"]


@pytest.mark.without_prefect
def test_extend_says_when_it_is_too_late_or_of_no_use(sandbox, cluster, teardown):
    def extend(target=cluster.target, duration="1h"):
        result = teardown("extend", target, duration, "-o", "json")
        return result.exit_code, result.report["cause"]

    assert teardown("extend", cluster.target, "60").exit_code == 2
    assert extend("managed/absent") == (2, "not-found")
    assert extend(f"context/{sandbox.workload.name}") == extend("eks/us-east-1/ci") == (2, "bad-input")
    holder = lookup.open_cluster(cluster.target, options_for(sandbox))
    holder.lock.acquire(print)
    assert extend() == (4, "lease-held")
    holder.lock.release()
    assert not writes(sandbox, leases=False)

    assert "has no ttl" in teardown("extend", cluster.target, "1h").stdout
    expired(cluster)
    assert teardown("status").report["expires_in_seconds"] > 3500

    cluster.add_load_balancer("shop/web", stuck=True)
    with running(cluster) as run:  # An extension holds off sweeps only.
        run.until_done("preflight")
    assert extend() == (4, "being-deleted")


def test_a_sweeps_run_that_is_in_preflight_spares_what_is_extended_meanwhile(sandbox):
    cluster, options = expired(sandbox.cluster()), options_for(sandbox)
    eventually(lambda: due.why_due(record_of(sandbox, cluster.target)))

    def admit(opened):
        extension.hold_sweep_to_it(opened, opened.stored, [])
        assert extension.extend(cluster.target, "1h", options, context_for(options)).changed

    with Teardown(cluster.target, options, context_for(options), admit) as run:
        report = perform_all(run)

    assert (report.exit_code, report.cause, is_alive(cluster)) == (4, "not-due", True)


@pytest.mark.without_prefect
def test_an_extension_outlives_its_record_and_a_longer_one_from_a_file(sandbox, teardown, tmp_path):
    def seconds_left():
        return teardown("status").report["expires_in_seconds"]

    def apply(file):
        subprocess.check_call(["kubectl", "apply", "--server-side", "--force-conflicts", "-f", file], env=sandbox.env())

    (old := tmp_path / "old.yaml").write_text(CLEAN.replace("8h", "1s"))
    teardown("register", old)
    teardown("extend", TARGET, "2d")
    manifest = teardown("release", TARGET, "--yes", "-o", "json").report["manifest"]
    (printed := tmp_path / "printed.yaml").write_text(yaml.safe_dump(manifest))
    said = [teardown("register", file).stdout.split()[-1] for file in (printed, printed, old)]
    assert (said[:2], seconds_left() > 86400) == (["created", "unchanged"], True)

    teardown("release", TARGET, "--yes")
    apply(printed)
    assert "lives longer already" in teardown("extend", TARGET, "1h").stdout
    apply(old)
    assert 3000 < seconds_left() < 4000

    manifest["metadata"]["annotations"] = {"kube-teardown.dev/extended-until": "tomorrow"}
    printed.write_text(yaml.safe_dump(manifest))
    assert teardown("register", printed).exit_code == 2


@pytest.mark.without_prefect
def test_extend_and_a_sweeps_run_by_another_record_never_both_succeed(sandbox, teardown):
    cluster, twin, options = expired(sandbox.cluster("a")), sandbox.cluster("twin"), options_for(sandbox)
    apart = sandbox.cluster("apart", own_identity=True)
    eventually(lambda: due.why_due(record_of(sandbox, cluster.target)))

    def admit(opened):
        extension.hold_sweep_to_it(opened, opened.stored, due.candidates(opened.management))
        assert teardown("extend", twin.target, "1h").exit_code == 0

    with Teardown(cluster.target, options, context_for(options), admit) as run:
        assert (perform_all(run).cause, is_alive(cluster)) == ("not-due", True)

    holder = lookup.open_cluster(cluster.target, options)
    holder.lock.acquire(print)
    assert teardown("extend", twin.target, "1h", "-o", "json").report["cause"] == "lease-held"
    holder.lock.release()
    deleted_by_hand(cluster)
    late = teardown("extend", twin.target, "1h")
    assert (late.exit_code, "teardown release managed/a`" in late.stderr) == (4, True)
    assert teardown("extend", apart.target, "1h", "-o", "json").report["not_checked"] == []

    add_record(sandbox, "lost", secret="absent")
    unsure = teardown("extend", "managed/lost", "1h")
    assert (unsure.exit_code, "not checked: " in unsure.stderr) == (0, True)


def test_an_extension_that_is_malformed_or_on_another_record_keeps_the_cluster(sandbox):
    cluster, twin, options = expired(sandbox.cluster("a")), expired(sandbox.cluster("twin")), options_for(sandbox)
    eventually(lambda: due.why_due(record_of(sandbox, twin.target)))
    for value in ("tomorrow", "", "2001-01-01T00:00:00", "9999-12-31T23:59:59-05:00"):
        annotate(sandbox.management, "ManagedCluster", "twin", **{"extended-until": value})
        found = Sweep(lookup.connect(options), 10, print)
        assert ([str(each.target) for each in found.due], "is no time" in found.why[twin.target]) == (
            [cluster.target],
            True,
        )

    annotate(sandbox.management, "ManagedCluster", "twin", **{"extended-until": "2999-01-01T00:00:00Z"})
    opened = lookup.open_cluster(cluster.target, options)
    with pytest.raises(extension.RefusedError, match="managed/twin is the same cluster, and has been extended"):
        extension.hold_sweep_to_it(opened, opened.stored, due.candidates(opened.management))


def test_sweeps_warn_once_for_each_expiry_and_leave_their_table(sandbox, teardown, prefect):
    def warnings(count):
        return soon(lambda: len(found := prefect.events("cluster.expiring", "managed/warned")) >= count and found)

    def tables():
        chosen = {"artifacts": {"key": {"any_": ["kube-teardown-fleet"]}}, "sort": "CREATED_DESC"}
        return [each["data"] for each in prefect.post("/artifacts/filter", chosen) if "managed/warned" in each["data"]]

    sandbox.management.apply(new("v1", "Secret", "clusters/well-kubeconfig"))
    add_record(sandbox, "warned", ttl="20m")
    add_record(sandbox, "not-warned", PROTECTED, ttl="20m")
    add_record(sandbox, "not-yet-warned", ttl="2h")
    assert (teardown("sweep", "--dry-run").exit_code, tables()) == (0, [])

    assert [teardown("sweep", "--yes").exit_code for _ in range(2)] == [0, 0]
    (first,) = warnings(1)
    assert "| managed/warned | idle | in 19m" in tables()[0]

    assert teardown("extend", "managed/warned", "40m").exit_code == 0
    for name in ("due-1", "due-2"):
        add_record(sandbox, name, ttl="1s")
    time.sleep(2)
    assert teardown("sweep", "--yes", "--max-clusters", "1").exit_code == 4
    assert len({each["expires_at"] for each in warnings(2)}) == len(warnings(2)) == 2
    assert not [each for each in prefect.events("cluster.expiring") if each["target"].startswith("managed/not-")]
    assert (len(tables()), "2 clusters are due at once" in tables()[0]) == (3, True)
    assert "extended" in teardown(*shlex.split(first["command"])[1:]).stdout


def test_a_deployment_whose_sweeps_are_hours_apart_warns_that_far_ahead(prefect):
    flow = prefect.post("/flows/", {"name": "rare-sweep"})
    deployment = prefect.post("/deployments/", {"name": "rare-sweep", "flow_id": flow["id"]})
    run = FlowRun(flow_id=flow["id"], deployment_id=deployment["id"])

    def notice_with_a_sweep_in(**time):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": str(datetime.now(UTC) + timedelta(**time))}}
        prefect.post(f"/deployments/{deployment['id']}/create_flow_run", {"state": state})
        with temporary_settings({PREFECT_API_URL: prefect.url}):
            return bulletin.notice(run)

    assert notice_with_a_sweep_in(hours=6) == pytest.approx(6 * 3600, abs=120)
    assert notice_with_a_sweep_in(minutes=30) == 3600
