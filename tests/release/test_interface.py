"""What the release offered to scripts and to Python code is still offered. Additions are allowed."""

import json
import pkgutil
import tomllib

import pytest
from click.testing import CliRunner

from kube_teardown import errors
from kube_teardown.cli.main import teardown
from kube_teardown.report import Report
from tests.release import describing, fixtures

NAMED_IN_ITS_DOCS = [
    "kube_teardown.flows.delete_cluster:delete_cluster",
    "kube_teardown.options:Options",
    "kube_teardown.clouds.aws.ownership:judge",
    "kube_teardown.machines.protocol:MachineSystem.machines",
    "kube_teardown.machines.protocol:MachineSystem.find",
    "kube_teardown.sandbox.standins:StandIn",
    "kube_teardown.sandbox.standins.base:StandIn",
    "kube_teardown.diagnosis.rules",
    "kube_teardown.spec",
    "kube_teardown.tasks",
]
TAKEN_RETURNED_OR_RAISED_BY_ITS_FLOWS = [
    "kube_teardown.spec:AwsSpec",
    "kube_teardown.spec:Duration",
    "kube_teardown.machines.options:MachineOptions",
    "kube_teardown.clusters.due:Unattended",
    "kube_teardown.flows.steps:UnfinishedError",
    *(f"kube_teardown.report:{name}" for name in ("Report", "StepReport", "Resource", "Blocker", "Named")),
    *(f"kube_teardown.report:{name}" for name in ("Outcome", "State", "Action", "title", "Report.step")),
    *(f"kube_teardown.errors:{name}" for name in fixtures.interface("errors")),
]


def test_every_command_option_and_argument_is_as_it_was():
    assert describing.breaks(fixtures.interface("commands"), describing.of_command(teardown)) == []


@pytest.mark.parametrize("program", ["teardown", "kubectl-teardown"])
def test_the_programs_keep_their_names(pytestconfig, program):
    scripts = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]["scripts"]

    assert callable(pkgutil.resolve_name(scripts[program]))


def test_the_report_has_every_field_with_its_type_and_values():
    released = fixtures.interface("report")
    today = describing.of_schema(Report.model_json_schema(mode="serialization"), "report")

    assert describing.breaks(released, {name: today[name] for name in today.keys() & released}) == []


def test_bad_input_prints_a_whole_report_on_one_line_and_exits_with_2():
    result = CliRunner().invoke(teardown, ["plan", "nonsense", "-o", "json"])

    (report,) = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, report["exit_code"], report["outcome"]) == (2, 2, "failed")
    assert report.keys() >= {name.split()[1].removesuffix("[]") for name in fixtures.interface("report") if " " in name}


@pytest.mark.parametrize(("name", "released"), fixtures.interface("errors").items())
def test_an_error_keeps_its_exit_code_its_outcome_and_what_catches_it(name, released):
    error = getattr(errors, name)("the reason")

    report = Report(target="managed/a").end_with(error)

    assert (error.exit_code, report.exit_code) == (released["exit_code"],) * 2
    assert (report.outcome, report.message) == (released["outcome"], "the reason")
    assert all(isinstance(error, getattr(errors, base)) for base in released["caught_by"])


@pytest.mark.parametrize("path", NAMED_IN_ITS_DOCS + TAKEN_RETURNED_OR_RAISED_BY_ITS_FLOWS)
def test_an_import_path_still_works(path):
    assert pkgutil.resolve_name(path)
