"""A saved plan binds: what holds data or serves goes only if the plan has it."""

import json
from contextlib import ExitStack

import pytest

from kube_teardown import read_plan
from kube_teardown.gate import saved_plan
from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark
from kube_teardown.sandbox.standins.external_dns import deployment
from kube_teardown.targets import notes
from tests.support import eks, operators
from tests.support.direct import in_background, new_run, options_for
from tests.support.dns import address_of
from tests.support.seen import annotate, disk_of, left, machines_untouched, writes
from tests.support.setups import CLAIM, VOLUME, on_aws, set_aws, take_fence_down, volume_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


@pytest.fixture
def exits(sandbox):
    with ExitStack() as stack:
        yield stack


def assert_stale(result, *named):
    assert (result.exit_code, result.report["cause"]) == (4, "stale-plan"), result
    assert all(each in f"{result.blockers} {result.report['message']}" for each in named), result


def test_what_came_or_was_made_again_or_was_to_stay_is_named_and_nothing_changes(sandbox, teardown, tmp_path, exits):
    cluster, zone = on_aws(sandbox), HostedZone(sandbox.aws)
    workload, them = cluster.workload, exits.enter_context(operators.running(cluster, ["Queue"]))
    workload.create(deployment({"txt-owner-id": "ci-1"}))
    for name in ("again", "spared", "planned"):
        cluster.add_claim(f"prod/{name}", pod=False, wait=False)
    cluster.add_claim("prod/ledger", retain=True, pod=False, wait=False)
    cluster.add_load_balancer("shop/web")
    cluster.settle()
    annotate(workload, CLAIM, "prod/spared", keep="true")
    assert teardown("plan", cluster.target, "--delete-external-resources", "--out", "plan.json").exit_code == 0

    workload.delete(CLAIM, "prod/again")
    eventually(lambda: not workload.get(CLAIM, "prod/again"))
    cluster.add_claim("prod/again", pod=False, wait=False)
    cluster.add_claim("prod/precious", pod=False)
    cluster.add_load_balancer("shop/new")
    annotate(workload, CLAIM, "prod/spared", keep=None)
    ledger = volume_of(cluster, "prod/ledger")
    workload.patch(VOLUME, ledger, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    them.add("Queue", "shop/jobs", "arn:aws:sqs:eu-central-1:123456789012:jobs")
    leaked = cluster.cloud.create("load-balancer", "shop/forgotten")
    zone.add(alias("shop.example.com", address_of(cluster, "shop/web")), mark("a-shop.example.com", "ci-1"))
    before = left(cluster), zone.records()
    result = teardown("delete", "--plan", "plan.json")

    claims = (f"{CLAIM} prod/{name}" for name in ("precious", "again", "spared"))
    assert_stale(result, *claims, ledger, "Service shop/new", "Queue shop/jobs", leaked, "shop.example.com")
    assert not {f"{CLAIM} prod/planned", f"{CLAIM} prod/ledger", "Service shop/web"} & set(result.blockers)
    assert (writes(sandbox), (left(cluster), zone.records())) == ([], before)
    assert not any(map(eks.is_write, (call for call in sandbox.aws.calls if call.service != "route53")))
    secrets = cluster.cloud.secret_access_key, "client-key", "token"
    assert not any(secret in (tmp_path / "plan.json").read_text() for secret in secrets)

    assert teardown("plan", cluster.target, "--delete-external-resources", "--out", "plan.json").exit_code == 0
    assert (teardown("delete", "--plan", "plan.json").exit_code, left(cluster)) == (0, [])


def test_it_pins_the_options_and_lets_pods_machines_and_what_is_kept_come(sandbox, real_teardown):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web")
    chosen = f"--kubeconfig={sandbox.kubeconfig}"
    saved = real_teardown("plan", cluster.target, chosen, "--keep-volumes", "--out", "a plan.json", json=False)
    assert f"teardown delete --plan 'a plan.json' {chosen}" in saved.stdout
    cluster.add_machines(1)
    cluster.add_claim("shop/late")
    disk = disk_of(cluster, "shop/late")

    other = real_teardown("delete", "--plan", "a plan.json", "--delete-retained")
    result = real_teardown("delete", cluster.target, "--plan", "a plan.json", "--keep-volumes", "--timeout", "2m")

    assert (other.exit_code, "--delete-retained" in other.stderr) == (2, True), other
    assert (result.exit_code, result.report["outcome"], left(cluster)) == (0, "deleted", [disk]), result


def test_it_binds_later_runs_and_the_look_before_nodes_until_another_is_applied(cluster, teardown):
    cluster.add_claim("shop/data", pod=False)
    cluster.stick("shop/data")
    teardown("plan", cluster.target, "--out", "plan.json")
    assert teardown.start("delete", "--plan", "plan.json").time_out_at("").exit_code == 3
    stored = cluster.record()["metadata"]["annotations"]
    assert "plan" in notes.EXTENSIONS.read(stored)  # So that a release that knows no plans refuses the record.
    cluster.unstick("shop/data")

    def slip_in(names):
        if "credentials-requests" in names:
            take_fence_down(cluster)
            cluster.add_load_balancer("shop/late")

    with in_background(new_run(cluster.target, options_for(cluster.sandbox)), slip_in) as run:
        report = run.wait()

    assert (report.exit_code, report.cause, "Service shop/late" in report.message) == (4, "stale-plan", True)
    assert_stale(teardown("delete", cluster.target, "--yes"), "Service shop/late")
    assert_stale(teardown("plan", cluster.target), "Service shop/late")
    assert machines_untouched(cluster)
    assert left(cluster, "load-balancer")
    assert teardown("plan", cluster.target, "--out", "new.json").exit_code == 0
    assert (teardown("delete", "--plan", "new.json").exit_code, left(cluster)) == (0, [])


def test_what_slips_in_before_the_fence_stops_every_step(cluster, teardown, tmp_path):
    cluster.add_load_balancer("shop/web")
    teardown("plan", cluster.target, "--out", "plan.json")
    options = read_plan(tmp_path / "plan.json").bind(options_for(cluster.sandbox))

    def slip_in(names):
        if "preflight" in names:
            cluster.add_claim("shop/late", pod=False)

    with in_background(new_run(cluster.target, options), slip_in) as run:
        report = run.wait()

    assert (report.cause, report.step("fence").state) == ("stale-plan", "blocked")
    assert left(cluster, "load-balancer")


def test_it_is_refused_for_another_cluster_and_for_a_record_that_reaches_further(sandbox, teardown):
    cluster = on_aws(sandbox)
    cloud = cluster.record()["spec"]["cloud"]
    cluster.patch_record({"spec": {"cloud": None}})
    teardown("plan", cluster.target, "--out", "plan.json")
    set_aws(cluster, **cloud["aws"])

    assert_stale(teardown("delete", "managed/other", "--plan", "plan.json"), "another cluster", cluster.target)
    assert_stale(teardown("delete", "--plan", "plan.json"), "what the cloud has under the name ci-1")
    record = cluster.record()
    cluster.patch_record({"metadata": {"finalizers": None}})
    cluster.delete_record()
    cluster.management.create(record | {"metadata": {"name": cluster.name}})
    assert_stale(teardown("delete", "--plan", "plan.json", "--ignore-not-found"), "another cluster")
    assert not writes(sandbox)


def test_a_plan_for_eks_takes_it_to_its_end_and_can_be_applied_again(sandbox, teardown):
    cluster, retained = eks.furnished(sandbox)
    cluster.leaves_its_group = True
    teardown("plan", cluster.target, "--out", "plan.json", env=cluster.keys)
    cluster.add_node_group("late", 1)

    results = [teardown("delete", "--plan", "plan.json", env=cluster.keys) for _ in range(2)]

    assert ([each.exit_code for each in results], eks.billing_or_pinning(cluster)) == ([0, 0], {retained})


def test_a_file_is_read_however_it_was_saved_and_refused_with_its_cause(cluster, teardown, tmp_path, monkeypatch):
    cluster.add_claim("shop/data", pod=False)
    teardown("plan", cluster.target, "--keep-load-balancers", "--out", "plan.json")
    text, file = (tmp_path / "plan.json").read_text(), tmp_path / "other.json"

    def read(data):
        file.write_bytes(data)
        return read_plan(file)

    compact = json.dumps(json.loads(text), sort_keys=True).replace("0.0,", "0,")
    for variant in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"), compact.encode()):
        assert read(variant) == read(text.encode())
    monkeypatch.setattr(saved_plan, "MOST_BYTES", 1 << 20)
    for data, cause in {
        text[: len(text) // 2].encode(): "is damaged",
        b"": "not JSON",
        b"\xff\xfe\xfd": "not JSON",
        b"[" * 100_000: "not JSON",
        b" " * (2 << 20): "larger than",
        json.dumps(json.loads(text)["report"]).encode(): "is no saved plan",
        text.replace('"keep_load_balancers": true', '"keep_load_balancers": false').encode(): "checksum",
        text.replace('"format": 1', '"format": 2').encode(): "newer kube-teardown",
    }.items():
        file.write_bytes(data)
        result = teardown("delete", "--plan", file.name)
        assert (result.exit_code, result.report["cause"], cause in result.stderr) == (2, "bad-input", True), result
    assert not writes(cluster.sandbox)


def test_no_plan_is_saved_that_could_not_be_applied(sandbox, teardown, tmp_path, monkeypatch):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    nowhere = teardown("plan", cluster.target, "--out", "absent/plan.json")
    with monkeypatch.context() as patched:
        patched.setattr(saved_plan, "MOST_THINGS", 2)
        large = teardown("plan", cluster.target, "--out", "plan.json")
    sandbox.aws.faults.allowed = {"sts:GetCallerIdentity"}
    unseen = teardown("plan", cluster.target, "--out", "plan.json")

    assert (nowhere.exit_code, "cannot write the plan" in nowhere.stderr) == (2, True)
    assert (large.exit_code, "at most 2 things" in large.stderr) == (4, True)
    assert (unseen.exit_code, "cloud cannot look" in unseen.stderr) == (3, True)
    assert not (tmp_path / "plan.json").exists()
