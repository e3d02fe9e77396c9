"""The table of AWS's kinds. A new kind is a module with a `KIND`, and its line here."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from kube_teardown.clouds.aws.kind import AwsKind
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.resources import Role

KINDS = [
    "kube_teardown.clouds.aws.kinds.load_balancer",
    "kube_teardown.clouds.aws.kinds.target_group",
    "kube_teardown.clouds.aws.kinds.instance",
    "kube_teardown.clouds.aws.kinds.volume",
    "kube_teardown.clouds.aws.kinds.snapshot",
    "kube_teardown.clouds.aws.kinds.network_interface",
    "kube_teardown.clouds.aws.kinds.address",
    "kube_teardown.clouds.aws.kinds.security_group",
    "kube_teardown.clouds.aws.kinds.security_group_rule",
]
"""In the order of the report. The order of deletion follows from what holds what."""


def by_name() -> Mapping[str, AwsKind]:
    return _load(tuple(KINDS))


def of(resource: AwsResource) -> AwsKind:
    return by_name()[resource.kind]


def with_role(role: Role, found: Inventory) -> Iterator[AwsResource]:
    return (resource for resource in found.values() if of(resource).role is role)


@cache
def _load(modules: tuple[str, ...]) -> dict[str, AwsKind]:
    return {kind.name: kind for kind in (import_module(module).KIND for module in modules)}
