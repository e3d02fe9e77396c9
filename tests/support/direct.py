"""The product's steps in this process, with no Prefect, for tests that need many runs or choose the order."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from kube_teardown.options import Options
from kube_teardown.tasks.run import Teardown
from kube_teardown.tasks.step import ORDER


def options_for(sandbox, **chosen):
    return Options(**{"kubeconfig": str(sandbox.kubeconfig), "timeout": "90s"} | chosen)


def in_the_sandboxs_aws(sandbox):
    return patch.dict(os.environ, {name: value for name, value in sandbox.env().items() if name.startswith("AWS_")})


def run_directly(cluster, **chosen):
    with (
        in_the_sandboxs_aws(cluster.sandbox),
        Teardown(cluster.target, options_for(cluster.sandbox, **chosen)) as run,
        ThreadPoolExecutor() as pool,
    ):
        for row in ORDER:
            if not run.errors:
                list(pool.map(lambda name: run.perform(name, print), filter(run.includes, row)))
        return run.conclude()
