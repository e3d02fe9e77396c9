"""How today's code reads a stored record: by `teardown status`, and from the inside."""

import importlib
import json
import pkgutil
from functools import cache

from click.testing import CliRunner

import kube_teardown
from kube_teardown.cli.main import teardown
from kube_teardown.targets import lookup, notes
from tests.support.direct import options_for

GATED_STEPS = (
    *("load-balancers", "volumes", "image-registry", "credentials-requests"),
    *("nodes", "cloud", "control-plane", "credentials"),
)
"""Those of the release. A step that was added later is not asked about."""


def status(cluster):
    """The JSON report, with its steps by name."""
    arguments = ["status", cluster.target, "-o", "json", "--kubeconfig", str(cluster.sandbox.kubeconfig)]
    result = CliRunner().invoke(teardown, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    return report | {"steps": {step["name"]: step for step in report["steps"]}}


def opened(cluster):
    """What a fixture has as `read_as`. Only this file knows how the product holds a record."""
    options = options_for(cluster.sandbox)
    found = lookup.open_cluster(cluster.target, options)
    try:
        record = found.record
        known = {*_declared_notes(), notes.silent_load_balancers(record.prefix)}
        return {
            "lease": record.lease_name,
            "pending": list(filter(record.is_pending, GATED_STEPS)),
            "keeps": list(filter(found.keeps, ("load-balancers", "volumes"))),
            "notes": {note.key: sorted(record.noted(note)) for note in known if record.noted(note)},
        }
    finally:
        found.close()


@cache
def _declared_notes():
    """The product's own, so that a note whose key or separator has changed is missed."""
    modules = [
        importlib.import_module(module.name)
        for package in ("targets", "systems")
        for module in pkgutil.walk_packages([f"{kube_teardown.__path__[0]}/{package}"], f"kube_teardown.{package}.")
    ]
    return {value for module in modules for value in vars(module).values() if isinstance(value, notes.Note)}
