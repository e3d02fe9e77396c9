"""Deployments and automations that a user's Prefect server stores from the release still work."""

import pkgutil

import pytest
import yaml
from prefect.exceptions import ParameterTypeError
from prefect.utilities.schema_tools.validation import is_valid

from kube_teardown.clusters.due import Unattended
from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.flows.runtime import events
from kube_teardown.flows.steps import UnfinishedError
from kube_teardown.machines.options import MachineOptions
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.spec import AwsSpec
from tests.release import describing, fixtures

DEPLOYMENTS = {each["name"]: each for each in fixtures.interface("prefect")["deployments"]}


def flow(name):
    return pkgutil.resolve_name(DEPLOYMENTS[name]["entrypoint"])


def accepts(name, parameters):
    try:
        flow(name).validate_parameters(parameters)
    except ParameterTypeError:
        return False
    return True


def form_accepts(name, parameters):
    is_spelt_for_python = "cluster_name" in str(parameters)  # No release's form took that.
    return is_spelt_for_python or is_valid(parameters, flow(name).parameters.model_dump())


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_an_entry_point_leads_to_the_flow_of_that_name_and_is_still_deployed(pytestconfig, name):
    deployed = yaml.safe_load((pytestconfig.rootpath / "prefect.yaml").read_text())["deployments"]

    assert flow(name).name == name
    assert (name, DEPLOYMENTS[name]["entrypoint"]) in [(each["name"], each["entrypoint"]) for each in deployed]


def test_every_parameter_keeps_its_place_type_default_and_values():
    today = {part: facts for name in DEPLOYMENTS for part, facts in describing.of_flow(flow(name)).items()}

    released = fixtures.interface("flows")
    for part in (part for part in released.keys() & today if "pattern" not in released[part]):
        today[part].pop("pattern", None)  # It tells the form what the flow has always refused. See the next test.

    assert describing.breaks(released, today) == []


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_flow_accepts_and_rejects_what_it_did(name):
    released = fixtures.interface("parameters")[name]

    assert [each for each in released["accepted"] if not (accepts(name, each) and form_accepts(name, each))] == []
    assert [each for each in released["rejected"] if accepts(name, each)] == []


def test_the_released_import_paths_give_the_classes_that_the_flows_take():
    aws = {"region": "eu-central-1", "clusterName": "a"}

    cluster = flow("delete-cluster").validate_parameters(
        {"target": "managed/a", "options": {"aws": aws}, "unattended": {"by": "event"}}
    )
    machine = flow("delete-machine").validate_parameters({"machine": "tke/m", "cluster": "managed/a", "options": {}})

    assert cluster["options"] == Options(aws=AwsSpec(region="eu-central-1", cluster_name="a"))
    assert cluster["unattended"] == Unattended(by="event")
    assert machine["options"] == MachineOptions()


def test_what_a_flow_raises_carries_the_report():
    report = Report(target="managed/a").end_with(RefusedError("it is protected"))

    error = UnfinishedError(report)

    assert isinstance(error, TeardownError)
    assert (error.report, error.exit_code, str(error)) == (report, 4, "it is protected")


def test_the_released_trigger_expects_the_event_that_asks_for_a_teardown():
    (trigger,) = DEPLOYMENTS["delete-cluster"]["triggers"]

    assert trigger["expect"] == [events.DELETE_REQUESTED]


@pytest.mark.parametrize(("name", "released"), fixtures.interface("events").items())
def test_an_event_keeps_its_name_resource_and_payload(monkeypatch, name, released):
    emitted = []
    monkeypatch.setattr(
        events, "emit_event", lambda event, resource, payload: emitted.append((event, resource, payload))
    )
    _, subject, outcome = name.split(".")

    if subject == "sweep":
        events.refused("too many")
    else:
        events.ended(subject, Report(target="managed/a", outcome=outcome))

    ((event, resource, payload),) = emitted
    assert (event, resource["prefect.resource.id"]) == (name, released["id"])
    assert payload.keys() >= set(released["payload"])
