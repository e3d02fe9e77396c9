"""An EKS cluster, and the command as a user with nothing but AWS credentials runs it."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from kube_teardown.sandbox.clouds.aws.access import ADMIN
from kube_teardown.sandbox.eks import EksCluster
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for
from tests.support.seen import disk_of, writes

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


def furnished(sandbox, **settings):
    """With a node group, a load balancer, a disk that goes and a `Retain` disk. Returns it and that disk."""
    eks = eks_cluster(sandbox, **settings)
    eks.add_node_group()
    eks.cluster.add_load_balancer("shop/web", wait=False)
    eks.cluster.add_claim("shop/cache", pod=False, wait=False)
    eks.cluster.add_claim("shop/ledger", retain=True, pod=False, wait=False)
    eks.cluster.settle()
    return eks, disk_of(eks.cluster, "shop/ledger")


def is_write(call):
    return call.access_key_id != ADMIN and not call.operation.startswith(("Describe", "Get", "List"))


def is_untouched(eks):
    sandbox = eks.cluster.sandbox
    return eks.exists and not writes(sandbox) and not any(map(is_write, sandbox.aws.calls))


def billing_or_pinning(eks):
    """All that the account has, but for what a VPC comes with."""
    pages = eks.cloud.sandbox.client("ec2").get_paginator("describe_security_groups").paginate()
    ids = eks.cloud.sandbox.ids() - set(pages.search("SecurityGroups[?GroupName=='default'].GroupId"))
    return {id for id in ids if not id.startswith(("sgr-", "snap-"))}
