"""The flows' schemas, checked as Prefect's server checks a form. test_browser.py has the forms themselves."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prefect.utilities.schema_tools.validation import validate

from kube_teardown import durations
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.flows.delete_machine import delete_machine
from kube_teardown.flows.scan import scan
from kube_teardown.flows.sweep import sweep
from kube_teardown.options import Options

CLUSTER, MACHINE = {"target": "managed/a"}, {"machine": "tke/m", "cluster": "managed/a"}


def rejected(flow, **values):
    return [".".join(map(str, error.path)) for error in validate(values, flow.parameters.model_dump())]


@pytest.mark.parametrize("bad", ["60", "10 minutes", "0s", "", "1m1h"])
def test_every_duration_is_checked(bad):
    options = {"timeout": bad, "confirm_timeout": bad}
    assert rejected(delete_cluster, **CLUSTER, options=options) == ["options.timeout", "options.confirm_timeout"]
    assert rejected(delete_machine, **MACHINE, options={"timeout": bad}) == ["options.timeout"]
    assert rejected(sweep, timeout=bad) == rejected(scan, timeout=bad) == ["timeout"]
    assert rejected(scan, min_age=bad) == ([] if bad == "0s" else ["min_age"])


@given(st.text("019dhms ", max_size=6))
def test_the_form_takes_the_durations_that_a_run_takes(text):
    try:
        durations.parse(text)
    except ValueError:
        assert rejected(sweep, timeout=text)
    else:
        assert not rejected(sweep, timeout=text)


def test_names_and_choices_are_checked():
    good = ["kind/a.b", "context/arn:aws:eks:x/Y z", "cluster-api/ns/a", "eks/eu-west-1/A_1", "aws/eu-west-1/a.B"]
    assert not any(rejected(delete_cluster, target=each) for each in good)
    for bad in ("", "a", "manged/a", "managed/", "managed/A", "managed/a/b", "eks/a", " managed/a"):
        assert rejected(delete_cluster, target=bad) == ["target"]
    assert rejected(delete_machine, machine="m", cluster="a") == ["machine", "cluster"]
    options = {"step": "volume", "cloud": "mars"}
    assert rejected(delete_cluster, **CLUSTER, options=options) == ["options.step", "options.cloud"]
    assert rejected(sweep, max_clusters=0) == ["max_clusters"]
    assert rejected(scan, regions=["eu-central-1", "Frankfurt"]) == ["regions.1"]


def test_the_parameters_of_an_earlier_run_can_be_given_again_with_their_nulls():
    options = Options(aws={"region": "eu-central-1", "clusterName": "a"}).model_dump(by_alias=True)
    assert not rejected(delete_cluster, **CLUSTER, options=options, unattended=None)


@pytest.mark.parametrize("flow", [delete_cluster, delete_machine, sweep, scan], ids=lambda flow: flow.name)
def test_each_field_is_explained_and_no_text_hides_behind_tabs(flow):
    schema = flow.parameters.model_dump()
    for model in (schema, *schema["definitions"].values()):
        for name, field in model["properties"].items():
            assert field.get("description"), name
            assert "string" not in [each.get("type") for each in field.get("anyOf", ())], name


def test_the_other_clouds_are_checked_at_their_fields():
    good = {"gcp": {"project": "shop-ci"}}, {"azure": {"resourceGroup": "ci-1", "otherResourceGroups": ["net"]}}
    assert not any(rejected(delete_cluster, **CLUSTER, options=options) for options in good)
    for options in ({"gcp": {"project": "Shop CI"}}, {"azure": {"resourceGroup": "a/b"}}, {"azure": {}}):
        (path,) = rejected(delete_cluster, **CLUSTER, options=options)
        assert path.startswith(f"options.{min(options)}")
