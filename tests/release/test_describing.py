"""The comparison that the other tests rely on allows additions, and finds removals and changes."""

from typing import Literal

import click
import pytest
from pydantic import create_model

from tests.release import describing

OUTPUT = {"type": click.Choice(["text", "json"]), "default": "text"}


def command(*options):
    return describing.of_command(click.Command("plan", params=[click.Option(names, **how) for names, how in options]))


def model(**fields):
    return describing.of_schema(create_model("Outer", inner=create_model("Inner", **fields)).model_json_schema(), "it")


@pytest.mark.parametrize(
    ("options", "is_broken"),
    [
        ([(["-o", "--output"], OUTPUT), (["--strict"], {"is_flag": True})], False),
        ([(["-o", "--output", "--format"], OUTPUT | {"type": click.Choice(["text", "json", "csv"])})], False),
        ([], True),
        ([(["--output"], OUTPUT)], True),
        ([(["-o", "--output"], OUTPUT | {"default": "json"})], True),
        ([(["-o", "--output"], OUTPUT | {"type": click.Choice(["text"])})], True),
        ([(["-o", "--output"], OUTPUT), (["--reason"], {"required": True})], True),
    ],
)
def test_a_command_may_only_gain(options, is_broken):
    assert bool(describing.breaks(command((["-o", "--output"], OUTPUT)), command(*options))) == is_broken


@pytest.mark.parametrize(
    ("fields", "is_broken"),
    [
        ({"by": (Literal["event", "sweep", "ttl"] | None, None), "reason": (str, "")}, False),
        ({"who": (Literal["event", "sweep"] | None, None)}, True),
        ({"by": (Literal["event"] | None, None)}, True),
        ({"by": (Literal["event", "sweep"], "event")}, True),
        ({"by": (Literal["event", "sweep"] | None, ...)}, True),
        ({"by": (Literal["event", "sweep"] | None, None), "reason": (str, ...)}, True),
    ],
)
def test_a_nested_schema_may_only_gain(fields, is_broken):
    assert bool(describing.breaks(model(by=(Literal["event", "sweep"] | None, None)), model(**fields))) == is_broken
