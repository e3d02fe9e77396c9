"""Our own record: the ManagedCluster."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import yaml
from pydantic import Field, ValidationError

from kube_teardown.clusters.record import Record
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BadInputError, NoSuchTargetError, TransientError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CRDS
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.spec import ClusterSpec
from kube_teardown.validation import explain


class ManagedCluster(Object):
    spec: dict[str, Any] = Field(default_factory=dict)
    """Checked only when it is used, so that one bad record does not hide the others in a list."""


MANAGED_CLUSTERS = Kind("ManagedCluster", "kube-teardown.dev", "managedclusters", ManagedCluster, ("v1alpha1",))
NOT_INSTALLED = "the cluster has no ManagedCluster CRD; check --context, or run `teardown install`"


class ManagedRecord(Record[ManagedCluster]):
    @property
    def spec(self) -> ClusterSpec:
        try:
            return ClusterSpec.model_validate(self.obj.spec)
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, ClusterSpec, 'spec')}") from None


def open_record(target: Target, api: Api) -> ManagedRecord:
    if obj := api.get(MANAGED_CLUSTERS, target.name):
        return ManagedRecord(target, api, obj)
    if not api.version(MANAGED_CLUSTERS):
        raise BadInputError(f"{target} does not exist: {NOT_INSTALLED}")
    raise NoSuchTargetError(f"{target} does not exist: no such ManagedCluster at {api.transport.host}")


def records(api: Api, labels: str = "") -> Iterator[ManagedRecord]:
    for obj in api.list(MANAGED_CLUSTERS, labels=labels):
        yield ManagedRecord(Target("managed", obj.name), api, obj)


def install(api: Api) -> str:
    """Applies the CRD, and waits until it is served. Returns `created`, `updated` or `unchanged`."""
    body = yaml.safe_load((files(__package__) / "managedclusters.yaml").read_text())
    before = api.get(CRDS, body["metadata"]["name"])
    after = api.apply(CRDS, body)
    for _ in range(300):  # Discovery cannot be watched.
        api.forget_discovery()
        if api.version(MANAGED_CLUSTERS):
            return change(before, after)
        api.brake.sleep(0.1)
    raise TransientError(f"{after} was applied, but is not served yet; run this again")


def change(before: Object | None, after: Object) -> str:
    if before is None:
        return "created"
    return "unchanged" if before.metadata == after.metadata else "updated"
