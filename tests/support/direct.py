"""The product's steps in this process, with no Prefect and with short waits. Tests make their runs only here."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

from kube_teardown import durations
from kube_teardown.gate.teardown import Teardown
from kube_teardown.machines.options import MachineOptions
from kube_teardown.options import Options
from kube_teardown.run_context import Clock, RunContext, Waits
from kube_teardown.sandbox.clouds import offline
from kube_teardown.steps.machine.run import MachineRun
from kube_teardown.tables.order import turns
from tests.support.waiting import eventually

WAITS = Waits(before_diagnosis=0.5, before_forcing=1)


class ShortBackOff(Clock):
    """Tells the real time, and cuts the pauses between the attempts at a request, which last up to a second.

    Longer waits stay as they are, since they are for controllers and Leases, which go by the real time.
    """

    def wait(self, event, seconds):
        return event.wait(min(seconds, 0.1) if seconds <= 1 else seconds)


def options_for(sandbox, **chosen):
    return Options(**{"kubeconfig": str(sandbox.kubeconfig), "timeout": "90s"} | chosen)


def in_the_sandboxs_aws(sandbox):
    """And in its other clouds."""
    theirs = (*offline.USERS_SETTINGS, "REQUESTS_CA_BUNDLE")
    return patch.dict(os.environ, {name: value for name, value in sandbox.env().items() if name.startswith(theirs)})


def context_for(options, output=print, waits=WAITS):
    return RunContext(durations.parse(options.timeout), output, waits=waits, clock=ShortBackOff())


def new_run(target, options, output=print, waits=WAITS):
    return Teardown(target, options, ctx=context_for(options, output, waits))


def machine_run(sandbox, machine, target, waits=WAITS, **chosen):
    options = MachineOptions(**{"kubeconfig": str(sandbox.kubeconfig), "timeout": "90s"} | chosen)
    return MachineRun(machine, target, options, ctx=context_for(options, waits=waits))


def perform_all(run, after_turn=lambda names: None):
    """Returns the report. `after_turn` is called each time that steps which run side by side have all passed."""
    order = [[step.name] for step in run.report.steps] if isinstance(run, MachineRun) else turns()
    with ThreadPoolExecutor() as pool:
        for names in order:
            list(pool.map(run.perform, filter(run.includes, names)))
            if run.errors:
                break
            after_turn(names)
    return run.conclude()


def run_directly(cluster, **chosen):
    with running(cluster, **chosen) as run:
        return run.wait()


@contextmanager
def running(cluster, waits=WAITS, **chosen):
    """A teardown in the background, which is stopped at the end of the block."""
    run = new_run(cluster.target, options_for(cluster.sandbox, **chosen), waits=waits)
    with in_the_sandboxs_aws(cluster.sandbox), in_background(run) as started:
        yield started


@contextmanager
def in_background(run, after_turn=lambda names: None):
    with ThreadPoolExecutor(1) as background, run:
        yield Running(run, background.submit(perform_all, run, after_turn))


class Running:
    def __init__(self, run, future):
        self.report, self.ctx, self._run, self._future = run.report, run.ctx, run, future

    def wait(self):
        return self._future.result()

    def until(self, predicate):
        """Fails if the run ends first, or if only its time-out made the predicate true."""

        def holds():
            is_over = self._future.done()
            result = predicate()
            assert not self.ctx.is_late, self.report.model_dump_json()
            assert result or not is_over, self.wait().model_dump_json()
            return result

        return eventually(holds, 60)

    def blocker(self, words):
        return self.until(lambda: next((b for s in self.report.steps for b in s.blockers if words in b.reason), None))

    def until_done(self, step):
        self.until(lambda: self.report.step(step).state == "done")

    def time_out_at(self, *words):
        """Brings the time-out forward to when blockers with all these words have shown. Returns the report."""
        for each in words:
            self.blocker(each)
        return self.time_out_if_stuck()

    def time_out_if_stuck(self):
        """Brings the time-out forward to when every step that is running has named a blocker. Returns the report."""
        self.until(lambda: self._future.done() or is_stuck(self._run))
        self.ctx.deadline = self.ctx.now()
        return self.wait()


def is_stuck(run):
    """Whether every step that is running has named a blocker. `preflight` may list its own under a later step."""
    waiting = {step.name for step in run.report.steps if step.blockers}
    return bool(waiting) and set(run.began.copy()) <= waiting | {"preflight"}


def stopped_at(cluster, words, **chosen):
    """The blocker with these words. The run is stopped as soon as it shows."""
    with running(cluster, **chosen) as run:
        return run.blocker(words)


def blocked_at(cluster, *words, **chosen):
    """The report of a run that times out as soon as blockers with these words have shown."""
    with running(cluster, **chosen) as run:
        return run.time_out_at(*words)
