"""The record of a cluster that has no management cluster: a ConfigMap inside it."""

from collections.abc import Callable

from pydantic import Field, ValidationError

from kube_teardown.errors import BadInputError, LostError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import AbsentError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.options import NO_CLOUD, Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.targets import formats, lookup, notes
from kube_teardown.targets.cluster import identity
from kube_teardown.targets.own_record import OwnRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import Names, TargetType, connect
from kube_teardown.validation import explain

NAMESPACE, NAME = "kube-system", "kube-teardown"


class ConfigMap(Object):
    data: dict[str, str] = Field(default_factory=dict)


CONFIG_MAPS = Kind("ConfigMap", "", "configmaps", ConfigMap)


class ContextRecord(OwnRecord[ConfigMap]):
    in_workload = True
    no_cloud = NO_CLOUD
    is_hosted = False
    """Whether its target is a cluster of a cloud's own service."""

    def guard(self) -> None:
        """The steps that are done checked only for what the first target would delete, so that one must finish."""
        super().guard()
        if formats.was_begun(self.annotations) and bool(notes.HOSTED_MARK.read(self.annotations)) != self.is_hosted:
            first = "context/NAME" if self.is_hosted else "eks/REGION/NAME"
            raise RefusedError(
                f"this cluster's teardown was begun as {first}; finish it that way, "
                f"or abandon it with `teardown release {self.target}`"
            )

    @property
    def spec(self) -> ClusterSpec:
        try:
            # Whoever can write a ConfigMap there must not be able to aim us at anything else.
            return ClusterSpec(cloud=ClusterSpec.model_validate_json(self.obj.data.get("spec", "{}")).cloud)
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, ClusterSpec, 'spec')}") from None


class Targets(TargetType):
    def open(self, target: Target, options: Options, ctx: RunContext) -> RecordedCluster:
        api = connect(options, ctx, target.name)
        try:
            return RecordedCluster(ContextRecord(target, api, *read_or_draft(api, options.named_cloud)), options)
        except AbsentError as error:
            hints = kubeconfig.hints(options.kubeconfig, target.name)
            ways = filter(None, (each.after_loss(hints, options) for each in lookup.target_types()))
            raise LostError(". ".join((str(error), *ways)), "", "Cluster", str(target)) from None

    def names(self, options: Options, ctx: RunContext, management: Callable[[], Api], typed: str | None) -> Names:
        return [("", name) for name in kubeconfig.contexts(options.kubeconfig, ctx)]


def stored(api: Api) -> ContextRecord | None:
    """The cluster's record, for a run that came by another record and does not know the context's name."""
    obj = api.get(CONFIG_MAPS, NAME, NAMESPACE)
    return ContextRecord(Target("context", "NAME"), api, obj) if obj else None


def read_or_draft(api: Api, cloud: CloudSpec | None) -> tuple[ConfigMap, Object | None]:
    """The stored ConfigMap, or else a draft of one and the object that the draft stands for."""
    if obj := api.get(CONFIG_MAPS, NAME, NAMESPACE):
        return obj, None
    spec = ClusterSpec(cloud=cloud)
    draft = {
        "metadata": {"namespace": NAMESPACE, "name": NAME},
        "data": {"spec": spec.model_dump_json(by_alias=True, exclude_defaults=True)},
        "servedAs": CONFIG_MAPS,
    }
    return ConfigMap.model_validate(draft), identity(api)
