"""The command and the flow `scan`. Which clusters count as dead is tested with the search."""

import csv
import json
import os
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner
from prefect.settings import PREFECT_API_URL, temporary_settings

from kube_teardown import clouds
from kube_teardown.cli import scan_printer
from kube_teardown.cli.main import teardown
from kube_teardown.clouds.scan import DeadClusterReport, RegionReport, ScanReport
from kube_teardown.flows.calling.flush import flush
from kube_teardown.flows.deployments import deployments
from kube_teardown.flows.scan import scan as flow
from kube_teardown.report import Resource
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.clouds.aws.calls import AwsError
from kube_teardown.sandbox.clouds.aws.network import Network
from kube_teardown.tables.clouds import CLOUDS
from tests.support.command import SCRIPT
from tests.support.prefect_api import PrefectApi

HERE, THERE, CLOSED = "eu-central-1", "us-east-1", "eu-west-1"


@pytest.fixture
def disk(account, ours, chain):
    """That of a dead cluster in another region. `ci-1` is dead too, and one region is closed to the key."""
    ours.leave_leftovers()
    ours.network.snapshot(ours.owned, ours.create("disk", "data"))
    account.cloud("prod").create("instance", "node")
    check = account.faults.check

    def closing(call):
        if call.region == CLOSED and call.service == "ec2":
            raise AwsError("UnauthorizedOperation", "A service control policy forbids it.", 403)
        check(call)

    account.faults.check = closing
    return Network(partial(account.client, region=THERE), THERE).disk({"kubernetes.io/cluster/old": "owned"})


def scan(*arguments):
    return CliRunner().invoke(teardown, ["scan", "aws", *arguments], catch_exceptions=False)


def test_it_shows_the_regions_that_it_can_read_and_needs_exactly_its_policy(account, chain, disk, pytestconfig):
    policy = json.loads((pytestconfig.rootpath / "deploy" / "scan-policy.json").read_text())
    account.faults.allowed = {action for statement in policy["Statement"] for action in statement["Action"]}

    result = scan("--region", HERE, CLOSED, "--region", THERE, HERE, "--min-age", "0", "-o", "json")

    first, second = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, first["target"], second["target"]) == (3, f"aws/{HERE}/ci-1", f"aws/{THERE}/old")
    costs = sorted(filter(None, (each["monthly_cost_usd"] for each in first["resources"])))
    assert (costs, first["monthly_cost_usd"]) == ([0.06, 0.12, 4.38, 19.71, 21.9], 46.17)
    assert (second["account"], second["prices"]) == (account.account_id, f"AWS Price List, {THERE}")
    assert [(each["name"], each["action"], each["monthly_cost_usd"]) for each in second["resources"]] == [
        (disk, "keep", 0.1)
    ]
    for words in (f"error: {CLOSED} could not be read: AWS denied ec2:", "in 2 of 3 regions", "$46.27", "hibernated"):
        assert words in result.stderr
    assert {HERE, THERE, CLOSED} < set(clouds.scanner("aws", [], RunContext()).regions())
    assert {call.action for call in account.calls if call.access_key_id == chain} == account.faults.allowed

    young = scan("--region", THERE)
    assert (young.exit_code, young.stdout.splitlines()[-1]) == (0, "No dead cluster was found in 1 region.")
    assert "younger than 1h" in young.stdout


def test_a_signal_ends_it_with_what_it_has_and_it_never_loads_prefect(account, disk):
    answer = threading.Event()
    account.faults.after_call.append(lambda call: call.region == HERE and answer.wait(60))
    arguments = [sys.executable, "-X", "importtime", SCRIPT, "scan", "aws", "--region", HERE, THERE, "--min-age", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ) as run:
        try:
            before = list(iter(lambda: (line := run.stderr.readline()).startswith("[1/2]") or line or True, True))
            run.send_signal(signal.SIGTERM)
            shown, said = run.communicate(timeout=20)
        finally:
            answer.set()

    assert (run.returncode, f"To clean up:  teardown delete aws/{THERE}/old" in shown) == (1, True)
    assert f"error: {HERE} could not be read: interrupted (it was waiting for AWS (sts in {HERE}))" in said
    assert " prefect\n" not in "".join(before) + said


def test_the_flow_publishes_tables_and_fails_for_a_region_that_it_cannot_read(disk, prefect_server):
    with temporary_settings({PREFECT_API_URL: prefect_server.api_url}):
        state = flow(regions=[THERE, CLOSED], min_age="0", return_state=True)
        assert flush()

    found = PrefectApi(prefect_server.api_url).of_run("artifacts", {"id": str(state.state_details.flow_run_id)})
    tables = {each["key"]: json.loads(each["data"]) for each in found if each["type"] == "table"}
    assert state.is_failed()
    assert ("$0.10 a month" in state.message, f"{CLOSED} could not be read" in state.message) == (True, True)
    assert [row["To clean up"] for row in tables["scan-aws"]] == [f"teardown delete aws/{THERE}/old"]
    assert [(row["Resource"], row["USD a month"]) for row in tables["scan-aws-resources"]] == [(f"Volume {disk}", 0.1)]


@pytest.mark.parametrize(("cloud", "package"), CLOUDS.items())
def test_its_help_says_which_clouds_it_can_scan(cloud, package):
    last_line = CliRunner().invoke(teardown, ["scan", "--help"]).output.splitlines()[-1]
    assert (cloud in last_line) == hasattr(import_module(package), "scanner")


def test_serve_schedules_a_scan_only_when_asked():
    def scheduled(*scans):
        (deployment,) = (each for each in deployments(300, 10, "30m", *scans) if each.name == "scan")
        return [each.schedule.interval for each in deployment.schedules], deployment.parameters["regions"]

    assert (scheduled(), scheduled(3600, [HERE])) == (([], []), ([timedelta(hours=1)], [HERE]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("scan aws", "either --region or --all-regions"),
        ("scan aws --all-regions --region us-east-1", "either --region or --all-regions"),
        ("scan aws --all-regions us-east-1", "unexpected argument"),
        ("scan moon --all-regions", "'moon' is not"),
        ("scan aws --region us-east-1 Frankfurt", "'Frankfurt' is not a region"),
        ("scan aws --region=", "'' is not a region"),
        ("scan aws --all-regions --min-age soon", "is not a duration"),
        ("serve --scan-region Frankfurt", "'Frankfurt' is not a region"),
        ("serve --scan-interval 1h", "no use without --scan-region"),
        ("serve --watch-only --scan-region all", "no use with --watch-only"),
    ],
)
def test_bad_input_is_named_before_any_call(arguments, words):
    result = CliRunner().invoke(teardown, arguments.split())

    assert getattr(result.exception, "exit_code", result.exit_code) == 2
    assert words in f"{result.stderr}{result.exception}"


@pytest.mark.parametrize("output", ["text", "json", "csv"])
def test_tags_stay_text_and_what_two_clusters_share_counts_once(capsys, output):
    tag = '=cmd|"[red]x[/red]",\x1b[2J\x9b\n\u202e'
    row = Resource(kind="Volume", name="vol-1", action="keep", reason=f" {tag}", monthly_cost_usd=1234.5)
    facts = {"account": "1", "region": HERE, "command": "", "evidence": "none", "resources": [row], "prices": "a table"}
    facts |= {"oldest": datetime.now(UTC) - timedelta(days=40, hours=1), "not_checked": [tag]}
    clusters = [DeadClusterReport(cluster=name, target=f"aws/{HERE}/{name}", **facts) for name in (tag, "@b")]

    scan_printer.show(ScanReport(regions=[RegionReport(region=HERE, clusters=clusters)], min_age="1h"), output)

    shown, said = capsys.readouterr()
    assert not set(shown + said) & set("\x1b\x9b\u202e")
    assert "left 1 resource: about $1,234.50 a month (an estimate; prices: a table)" in shown + said
    escaped = r'=cmd|"[red]x[/red]",\x1b[2J\x9b \u202e'
    if output == "json":
        assert [json.loads(line)["cluster"] for line in shown.splitlines()] == [tag, "@b"]
    elif output == "csv":
        rows = [(r["cluster"], r["reason"], r["monthly_cost_usd"]) for r in csv.DictReader(shown.splitlines())]
        assert rows == [(name, f"' {escaped}", "1234.5") for name in (f"'{escaped}", "'@b")]
    else:
        assert f"aws/{HERE}/{escaped}  account 1, age 40 days" in shown


def test_a_living_clusters_backups_in_another_region_are_no_dead_cluster(account, chain):
    (prod := account.cloud("prod")).create("instance", "node")
    there = Network(partial(account.client, region=THERE), THERE)
    there.snapshot(prod.owned, there.disk({}))

    result = CliRunner().invoke(teardown, f"scan aws --region {HERE} {THERE} --min-age 0d")

    assert "No dead cluster was found" in result.stdout
    assert f"probably backups, since a cluster prod lives in {HERE}" in result.stdout


@pytest.mark.parametrize(
    ("tail", "exit_code", "words"),
    [(">&-", 1, "is closed"), (">/dev/full", 1, "No space left"), ("", 0, "\\u6771")],
    ids=["closed", "full", "latin-1"],
)
def test_an_output_that_cannot_take_the_result_gives_no_traceback(ours, chain, tail, exit_code, words):
    if "full" in tail and not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    ours.network.disk({"kubernetes.io/cluster/\u6771\u4eac": "owned"})
    command = f"PYTHONIOENCODING=latin-1 '{SCRIPT}' scan aws --region {HERE} --min-age 0 -o csv {tail}"

    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)

    assert (done.returncode, words in done.stdout + done.stderr, "Traceback" in done.stderr) == (exit_code, True, False)
