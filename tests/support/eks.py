"""An EKS cluster, and the command as a user with nothing but AWS credentials runs it."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from kube_teardown.sandbox.eks import EksCluster
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for

NAME = "Shop_Prod-1"


def eks_cluster(sandbox, name=NAME, record="context", **settings):
    """It has no Node yet."""
    return EksCluster(sandbox.cluster(name, record, aws=True), **settings)


@contextmanager
def running(eks, target=None, **chosen):
    sandbox = eks.cluster.sandbox
    options = options_for(sandbox, **chosen)
    run = new_run(target or eks.target, options)
    with in_the_sandboxs_aws(sandbox), patch.dict(os.environ, eks.keys), in_background(run) as started:
        yield started


def run(eks, target=None, **chosen):
    with running(eks, target, **chosen) as started:
        return started.wait()
