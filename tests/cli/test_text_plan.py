import json

import pytest

from kube_teardown.cli.printer import Printer
from kube_teardown.cli.report_lines import step_line
from kube_teardown.report import Report, Resource, StepReport
from tests.support.seen import disk_of
from tests.support.setups import on_aws

pytestmark = pytest.mark.without_prefect


def test_each_cloud_id_stands_beside_its_service_or_claim(sandbox, teardown):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    disk, service = disk_of(cluster, "shop/data"), cluster.workload.get("Service", "shop/web")
    address = service["status"]["loadBalancer"]["ingress"][0]["hostname"]

    shown = teardown("plan", cluster.target, json=False).stdout

    assert f"delete Service shop/web ({address})\n" in shown
    assert f" ({address}) of Service shop/web\n" in shown
    assert f"delete PersistentVolumeClaim shop/data ({disk})\n" in shown
    assert f"delete Volume {disk} of PersistentVolumeClaim shop/data\n" in shown
    assert f"Total to delete: {shown.count('    delete ')} (1 Service, 1 PersistentVolumeClaim, " in shown
    result = teardown("delete", cluster.target, "--yes", json=False).stdout.partition("\n\n")[2]
    assert "done     volumes" in result
    assert [name for name in ("image-registry", "credentials-requests") if name in shown + result] == []


def test_a_plan_with_nothing_to_delete_shows_its_warnings(sandbox, teardown):
    shown = teardown("plan", "context/workload", json=False).stdout
    report = teardown("plan", "context/workload").report

    warnings = [*report["not_checked"], *(note for step in report["steps"] for note in step["notes"])]
    assert [each for each in warnings if each not in shown] == []
    assert ("no Node is Ready" in shown, "There is nothing to delete" in shown) == (True, True)
    assert "image-registry" in [step["name"] for step in report["steps"]]


def test_a_long_plan_is_not_cut_and_its_json_is_ascii(capsys):
    rows = [Resource(kind="Service", namespace="shop", name=f"web-{n}", action="delete") for n in range(300)]
    unchecked = [f"{n} \N{CHECK MARK}" for n in range(50)]
    steps = [StepReport(name="load-balancers", resources=rows)]
    report = Report(target="managed/big", outcome="planned", steps=steps, not_checked=unchecked)

    Printer("text").report(report)
    shown = capsys.readouterr().out
    Printer("json").report(report)
    line = capsys.readouterr().out

    assert [each for each in (*map(str, rows), *unchecked) if f" {each}\n" not in shown] == []
    assert shown.endswith("Total to delete: 300 (300 Service)\nmanaged/big planned\n")
    assert (line.isascii(), json.loads(line)["not_checked"]) == (True, unchecked)


def test_the_longest_state_does_not_run_into_the_steps_name():
    assert step_line(StepReport(name="volumes"), "cancelled", 0, finished=False).plain == "cancelled volumes"
