"""AWS: `kinds` lists and deletes each kind of resource, and `ownership` says whose a resource is.

Importing this package does not load boto3.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from kube_teardown.clouds.aws.controllers import CONTROLLERS as CONTROLLERS
from kube_teardown.clouds.aws.controllers import DISK_DRIVERS as DISK_DRIVERS
from kube_teardown.clouds.dns.records import Dns
from kube_teardown.clouds.protocol import Cloud
from kube_teardown.clouds.scan import Scanner
from kube_teardown.clouds.sighting import Sighting
from kube_teardown.errors import BadInputError
from kube_teardown.run_context import RunContext
from kube_teardown.spec import AwsSpec

if TYPE_CHECKING:
    from kube_teardown.clouds.aws.client import Client

PROVIDERS = ("aws", "eks-hybrid")
"""How the provider IDs of its Nodes begin."""
NOT_SEARCHED = (
    "in AWS: buckets, IAM, file systems, databases, NAT gateways, subnets and VPCs, Auto Scaling groups, "
    "launch templates, log groups, DNS records that have neither the name nor the address of one of the cluster's "
    "load balancers, any other kind that `cloud` does not list, and all other regions"
)


def connect(settings: AwsSpec, secret: Mapping[str, str] | None, ctx: RunContext | None = None) -> Cloud:
    """Makes no call. With `secret` None, the credentials come from boto3's usual chain."""
    calls = client_of(settings, secret, ctx or RunContext())
    from kube_teardown.clouds.aws.cloud import Aws

    return Aws(settings, calls)


def client_of(settings: AwsSpec, secret: Mapping[str, str] | None, ctx: RunContext) -> "Client":
    _require_boto3("This cluster is on AWS")
    from kube_teardown.clouds.aws.credentials import client_for

    return client_for(settings, secret, ctx)


def identify(seen: Sighting, ctx: RunContext) -> AwsSpec | None:
    """Returns None, and makes no call, if nothing points at a region of AWS. Only reads."""
    _require_boto3("--cloud looks in AWS")
    from kube_teardown.clouds.aws import whereabouts

    return whereabouts.identify(seen, ctx)


def dns_of(cloud: Cloud) -> Dns:
    from kube_teardown.clouds.aws.cloud import Aws
    from kube_teardown.clouds.aws.route53 import Route53

    assert isinstance(cloud, Aws)
    return Route53(cloud.client)


def scanner(regions: list[str], ctx: RunContext) -> Scanner:
    _require_boto3("This scan is of AWS")
    from kube_teardown.clouds.aws.scanning import AwsScanner

    return AwsScanner(regions, ctx)


def _require_boto3(why: str) -> None:
    try:
        import boto3  # noqa: F401
    except ImportError:
        raise BadInputError(f"{why}, and boto3 is not installed. Run: pip install 'kube-teardown[aws]'") from None
