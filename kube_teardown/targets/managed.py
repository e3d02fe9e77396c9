"""Our own record: the ManagedCluster."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field, ValidationError

from kube_teardown.errors import BadInputError, NoSuchTargetError
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ApiError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import ClusterSpec
from kube_teardown.targets.own_record import OwnRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType, connect
from kube_teardown.validation import explain


class ManagedCluster(Object):
    spec: dict[str, Any] = Field(default_factory=dict)
    """Checked only when it is used, so that one bad record does not hide the others in a list."""


MANAGED_CLUSTERS = Kind("ManagedCluster", "kube-teardown.dev", "managedclusters", ManagedCluster, ("v1alpha1",))
NOT_INSTALLED = "the cluster has no ManagedCluster CRD; check --context, or run `teardown install`"


def refuse_if_crd_lacks_cloud(error: ApiError, name: str, spec: ClusterSpec) -> None:
    """For the error of a write. The spec's own check has passed it, so a complaint of its cloud is the CRD's fault."""
    if spec.cloud and "spec.cloud" in str(error):
        cloud = next(name for name, settings in spec.cloud if settings)
        raise BadInputError(
            f"ManagedCluster {name}: the installed CRD is an older release's, and takes no spec.cloud.{cloud}; "
            "run `teardown install`"
        ) from None


class ManagedRecord(OwnRecord[ManagedCluster]):
    @property
    def spec(self) -> ClusterSpec:
        if self.obj.spec.get("cloud") == {}:  # No CRD admits that, but one drops what it does not know when it reads.
            raise BadInputError(
                f"{self.obj}: the installed CRD is an older release's, and hides the cloud in spec.cloud; "
                "run `teardown install`, and `teardown register` if that does not bring it back"
            )
        try:
            return ClusterSpec.model_validate(self.obj.spec)
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, ClusterSpec, 'spec')}") from None

    def _create(self) -> None:
        try:
            super()._create()
        except ApiError as error:
            refuse_if_crd_lacks_cloud(error, self.obj.name, self.spec)
            raise


class Targets(TargetType):
    record_kinds: ClassVar = {MANAGED_CLUSTERS: ""}

    def open(self, target: Target, options: Options, ctx: RunContext) -> RecordedCluster:
        api = connect(options, ctx)
        if obj := api.get(MANAGED_CLUSTERS, target.name):
            return RecordedCluster(ManagedRecord(target, api, obj), options)
        if not api.version(MANAGED_CLUSTERS):
            raise BadInputError(f"{target} does not exist: {NOT_INSTALLED}")
        raise NoSuchTargetError(f"{target} does not exist: no such ManagedCluster at {api.transport.host}")

    def records(self, api: Api, labels: str = "") -> Iterator[ManagedRecord]:
        return (record_of(api, obj) for obj in api.list(MANAGED_CLUSTERS, labels=labels))


def record_of(api: Api, obj: ManagedCluster) -> ManagedRecord:
    return ManagedRecord(Target("managed", obj.name), api, obj)
