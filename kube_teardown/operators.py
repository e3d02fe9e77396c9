"""Recognises the objects by which an operator owns something outside the cluster. It reads only their metadata."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kube_teardown.kube import discovery
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Object


@dataclass(frozen=True)
class Operator:
    name: str
    resources: str = ".*"
    """A pattern for `plural.group`."""
    category: str = ""
    finalizer: str = ""
    """A pattern. An object without it has made nothing. Empty where every object counts."""
    leaving: tuple[str, ...] = ()
    """The annotation by which it leaves the resource when the object is deleted, and the values that do so."""
    ignored_label: str = ""
    """A pattern for the label of objects that go with their Service or Ingress."""


OPERATORS = (
    Operator("Crossplane", category="managed", finalizer=r"finalizer\.managedresource\.crossplane\.io"),
    Operator(
        "AWS Controllers for Kubernetes",
        r".*\.services\.k8s\.aws",
        finalizer=r"finalizers\..*services\.k8s\.aws.*",
        leaving=("services.k8s.aws/deletion-policy", "retain"),
    ),
    Operator(
        "Config Connector",
        r".*\.cnrm\.cloud\.google\.com",
        finalizer=r"cnrm\.cloud\.google\.com/finalizer",
        leaving=("cnrm.cloud.google.com/deletion-policy", "abandon"),
    ),
    Operator(
        "Azure Service Operator",
        r".*\.azure\.com",
        finalizer=r"serviceoperator\.azure\.com/finalizer",
        leaving=("serviceoperator.azure.com/reconcile-policy", "detach-on-delete", "skip"),
    ),
    Operator(
        "the AWS Load Balancer Controller",
        r".*\.(elbv2|aga)\.k8s\.aws",
        finalizer=r"(elbv2|aga)\.k8s\.aws/resources",
        ignored_label=r".*\.k8s\.aws.*/stack.*",
    ),
    Operator("Cluster API", r"clusters\.cluster\.x-k8s\.io", finalizer=r"cluster\.cluster\.x-k8s\.io"),
    # What a seed holds for each Shoot whose control plane it runs, and what a garden's own host holds.
    Operator("Gardener", r"clusters\.extensions\.gardener\.cloud|gardens\.operator\.gardener\.cloud"),
)


@dataclass(frozen=True)
class Owner:
    """An object that stands for something outside the cluster."""

    obj: Object
    operator: Operator

    @property
    def leaves_it(self) -> bool:
        """Whether its own annotation says that the resource outlasts it."""
        leaving = self.operator.leaving
        return bool(leaving) and self.obj.annotations.get(leaving[0]) in leaving[1:]


def owners(api: Api) -> list[Owner]:
    """One request for discovery, and one list for each kind of an operator that is installed."""
    kinds = list(_kinds(api))
    with ThreadPoolExecutor(8) as pool:
        listed = pool.map(api.list, (kind for kind, _ in kinds))
        return [
            Owner(obj, operator)
            for (_, operator), objects in zip(kinds, listed, strict=True)
            for obj in objects
            if _owns_something(obj, operator)
        ]


def _kinds(api: Api) -> Iterator[tuple[Kind[Object], Operator]]:
    for kind, categories in discovery.listable_kinds(api).items():
        for operator in OPERATORS:
            if re.fullmatch(operator.resources, kind.resource) and operator.category in ("", *categories):
                yield kind, operator


def _owns_something(obj: Object, operator: Operator) -> bool:
    if operator.ignored_label and any(re.fullmatch(operator.ignored_label, key) for key in obj.labels):
        return False
    return not operator.finalizer or any(re.fullmatch(operator.finalizer, name) for name in obj.finalizers)
