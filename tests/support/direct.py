"""The product's steps in this process, with no Prefect, for tests that need many runs or choose the order."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from kube_teardown.options import Options
from kube_teardown.tasks.run import Teardown
from kube_teardown.tasks.step import ORDER
from tests.support.waiting import eventually


def options_for(sandbox, **chosen):
    return Options(**{"kubeconfig": str(sandbox.kubeconfig), "timeout": "90s"} | chosen)


def in_the_sandboxs_aws(sandbox):
    return patch.dict(os.environ, {name: value for name, value in sandbox.env().items() if name.startswith("AWS_")})


def run_directly(cluster, **chosen):
    with running(cluster, **chosen) as run:
        return run.wait()


@contextmanager
def running(cluster, **chosen):
    """A run in the background, which is stopped at the end of the block."""
    with (
        in_the_sandboxs_aws(cluster.sandbox),
        ThreadPoolExecutor(1) as background,
        Teardown(cluster.target, options_for(cluster.sandbox, **chosen)) as run,
    ):
        yield Running(run, background.submit(perform_all, run))


def perform_all(run, say=print):
    with ThreadPoolExecutor() as pool:
        for row in ORDER:
            if not run.errors:
                list(pool.map(lambda name: run.perform(name, partial(say, name)), filter(run.includes, row)))
    return run.conclude()


class Running:
    def __init__(self, run, future):
        self.report, self._future = run.report, future

    def wait(self):
        return self._future.result()

    def until(self, predicate):
        """Fails at once if the run ends first."""

        def holds():
            is_over = self._future.done()
            result = predicate()
            assert result or not is_over, self.wait().model_dump_json()
            return result

        return eventually(holds, 60)

    def blocker(self, words):
        return self.until(lambda: next((b for s in self.report.steps for b in s.blockers if words in b.reason), None))

    def until_done(self, step):
        self.until(lambda: self.report.step(step).state == "done")


def stopped_at(cluster, words, **chosen):
    """The blocker with these words. The run is stopped as soon as it shows."""
    with running(cluster, **chosen) as run:
        return run.blocker(words)
