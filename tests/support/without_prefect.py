"""`teardown delete` with the steps called directly, for tests of the steps. It takes half the CPU time."""

from contextlib import nullcontext

from kube_teardown.flows.backend import Backend
from kube_teardown.flows.fleet import Fleet
from kube_teardown.tasks.run import Teardown
from tests.support.direct import perform_all


def install():
    """For a process that runs one command and ends."""
    Backend.ready = lambda *_: nullcontext()
    Fleet._one = _run_one


def _run_one(fleet, target, options):
    with Teardown(target, options) as run:
        fleet.started(run)
        return perform_all(run, lambda step, line: fleet.said(run, step, line))
