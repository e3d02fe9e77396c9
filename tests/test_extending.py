"""A new step, target or system is its own code and one line in a table. clouds/test_new_kind.py adds a cloud kind."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from prefect.settings import PREFECT_API_URL, temporary_settings

import kube_teardown
from kube_teardown.cli.main import teardown as command
from kube_teardown.errors import BadInputError
from kube_teardown.flows.calling.flush import flush
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.gate.teardown import Teardown
from kube_teardown.options import Options
from kube_teardown.sandbox.objects import new
from kube_teardown.tables import order, systems
from kube_teardown.targets import crd, lookup, release
from tests.support import made_up
from tests.support.direct import options_for, perform_all, run_directly, stopped_at
from tests.support.order import assert_order
from tests.support.seen import annotate, finalizers, machines_untouched, says

FORMAT, STEPS = "kube-teardown.dev/format", "kube-teardown.dev/steps"


@pytest.fixture
def newer():
    """Adds the step to the table when it is called, as an upgrade would. With False, it takes it out again."""
    before = list(order.STEPS)

    def switch(has_step=True):
        order.STEPS[:] = [*before, made_up.STEP] if has_step else before

    yield switch
    switch(False)


@pytest.fixture
def sheds():
    systems.SYSTEMS.append(made_up.SYSTEM)
    made_up.ControlPlanes.standing |= {"Big_One", "other"}
    yield made_up.ControlPlanes.standing
    systems.SYSTEMS.remove(made_up.SYSTEM)


def book(cluster, **metadata):
    cluster.workload.create(new("v1", "ConfigMap", "default/room", {"labels": {made_up.LABEL: "yes"}, **metadata}))


def annotations(cluster):
    return cluster.record()["metadata"]["annotations"]


def test_a_new_step_gets_its_finalizer_its_turn_and_a_task_in_the_flow(cluster, newer, prefect_server):
    newer()
    book(cluster, finalizers=["example.com/hold"])

    assert str(stopped_at(cluster, "example.com/hold")) == "ConfigMap default/room"
    assert finalizers(cluster)[:2] == ["bookings", "credentials-requests"]
    assert machines_untouched(cluster)
    assert Options(step="bookings").step == "bookings"

    cluster.workload.patch("ConfigMap", "default/room", {"metadata": {"finalizers": None}})
    with temporary_settings({PREFECT_API_URL: prefect_server.api_url}):
        report = delete_cluster(cluster.target, options_for(cluster.sandbox))
        assert flush()
    assert (report.outcome, report.step("bookings").state, cluster.record()) == ("deleted", "done", None)
    assert_order(cluster)


def test_a_record_with_a_step_that_the_first_release_lacks_has_format_2_and_is_refused_without_it(cluster, newer):
    newer()
    cluster.add_load_balancer("shop/web", stuck=True)
    stopped_at(cluster, "load-balancer-cleanup")
    assert annotations(cluster)[FORMAT] == "2"

    newer(False)
    report = run_directly(cluster)
    assert (report.exit_code, "the step 'bookings', which needs a newer" in report.message) == (4, True)
    assert machines_untouched(cluster)


@pytest.mark.parametrize("record", ["managed", "kubermatic"])
def test_a_step_that_is_newer_than_the_record_is_done_in_its_turn(sandbox, newer, record):
    cluster = sandbox.cluster("a1b2", record)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", stuck=True)
    book(cluster)
    stopped_at(cluster, "load-balancer-cleanup")
    assert "bookings" not in annotations(cluster)[STEPS]

    newer()
    stopped_at(cluster, "load-balancer-cleanup")
    assert annotations(cluster)["kube-teardown.dev/added-steps"] == "bookings"
    cluster.unstick("shop/web")
    report = run_directly(cluster)
    assert (report.outcome, report.step("bookings").state) == ("deleted", "done")
    assert not cluster.workload.get("ConfigMap", "default/room")
    assert not says(report.not_checked, "bookings")


def test_a_step_that_is_newer_than_the_record_and_past_its_turn_is_named(cluster, newer):
    book(cluster)
    cluster.patch_record({"metadata": {"finalizers": ["example.com/hold"]}})
    stopped_at(cluster, "example.com/hold")

    newer()
    cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/credentials"]}})
    report = run_directly(cluster)
    assert (report.outcome, report.step("bookings").state) == ("deleted", "skipped")
    assert says(report.not_checked, "bookings", "past its turn")
    assert cluster.workload.get("ConfigMap", "default/room")


def test_a_new_in_cluster_step_never_ignores_keep(cluster, newer):
    order.STEPS.append(made_up.IN_CLUSTER_STEP)
    cluster.workload.create(new("v1", "ServiceAccount", "default/bot", {"labels": {made_up.LABEL: "yes"}}))
    annotate(cluster.workload, "ServiceAccount", "default/bot", keep="true")

    report = run_directly(cluster)
    assert (report.exit_code, "accounts cannot spare it" in report.message) == (4, True)

    annotate(cluster.workload, "ServiceAccount", "default/bot", keep=None)
    assert (run_directly(cluster).outcome, cluster.workload.get("ServiceAccount", "default/bot")) == ("deleted", None)


def test_a_new_target_needs_no_record_lock_or_workload(sheds):
    planned = CliRunner().invoke(command, ["plan", "shed/north/Big_One", "-o", "json"], catch_exceptions=False)
    steps = {step["name"]: step for step in json.loads(planned.stdout)["steps"]}
    assert (planned.exit_code, steps["control-plane"]["resources"][0]["name"]) == (0, "Big_One")
    assert sheds == {"Big_One", "other"}

    with Teardown("shed/north/Big_One", Options(timeout="30s")) as run:
        report = perform_all(run)

    assert (report.outcome, sheds) == ("deleted", {"other"})
    assert (report.step("volumes").state, report.step("control-plane").state) == ("skipped", "done")
    assert says(report.not_checked, "has no workload cluster")
    with pytest.raises(BadInputError, match="nothing to release"):
        release.release(lookup.open_cluster("shed/north/other", Options()), print)


def test_a_new_system_is_known_to_the_crd_and_to_the_messages(sheds):
    spec = crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]

    assert "shed" in spec["properties"]["controlPlane"]["properties"]["type"]["enum"]
    with pytest.raises(BadInputError, match="write shed/REGION/NAME"):
        lookup.open_cluster("shed/north/a b", Options())


@pytest.mark.parametrize(
    ("pattern", "homes"),
    [
        (
            r"(?<![a-z])aws|amazon",
            (
                "clouds/aws/",
                "systems/",
                "operators/",
                "spec.py",
                "options.py",
                "cli/flags.py",
                "kube/core.py",
                "__init__.py",
            ),
        ),
        (r"cluster.api|x-k8s", ("systems/cluster_api/", "systems/eks/", "operators/", "clouds/aws/", "clouds/azure/")),
        (r"kubermatic", ("systems/kubermatic/", "operators/", "clouds/")),
    ],
)
def test_a_system_or_cloud_is_named_only_in_its_own_folder_and_its_table(pattern, homes):
    """Besides, the released options and spec name AWS, and a cloud and a system each know the other's tags."""
    root = Path(kube_teardown.__file__).parent
    files = {str(file.relative_to(root)): file for top in ("", "flows", "tasks") for file in (root / top).rglob("*.py")}
    naming = {name for name, file in files.items() if re.search(pattern, file.read_text(), re.IGNORECASE)}

    elsewhere = {name for name in naming if not name.startswith((*homes, "sandbox/"))}
    assert elsewhere
    assert elsewhere <= {"tables/clouds.py", "tables/systems.py"}


@pytest.mark.parametrize(
    ("cloud", "api"),
    [
        ("gcp", r"googleapis|(from|import) google\b|gcloud |compute[#/]|compute\.\w+\.(list|delete)|CLOUDSDK_|GOOGLE_"),
        ("azure", r"management\.azure|(from|import) azure\b|\baz [a-z]|Microsoft\.|api-version|AZURE_"),
    ],
)
def test_a_clouds_api_is_named_only_in_its_own_folder_and_the_sandbox(cloud, api):
    """Its hosts, paths, libraries, commands and variables. Only the table leads to the folder."""
    root = Path(kube_teardown.__file__).parent
    texts = {str(file.relative_to(root)): file.read_text() for file in root.rglob("*.py")}

    def outside(pattern):
        naming = {name for name, text in texts.items() if re.search(pattern, text)}
        assert any(name.startswith(f"clouds/{cloud}/") for name in naming)
        return {name for name in naming if not name.startswith((f"clouds/{cloud}/", "sandbox/"))}

    assert outside(api) == set()
    assert outside(rf"kube_teardown\.clouds\.{cloud}\b") == {"tables/clouds.py"}
