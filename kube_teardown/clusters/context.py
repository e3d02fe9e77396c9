"""The record of a cluster that has no management cluster: a ConfigMap inside it."""

from pydantic import Field, ValidationError

from kube_teardown.clusters.cluster import identity
from kube_teardown.clusters.record import Record
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BadInputError
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.spec import AwsSpec, CloudSpec, ClusterSpec
from kube_teardown.validation import explain

NAMESPACE, NAME = "kube-system", "kube-teardown"


class ConfigMap(Object):
    data: dict[str, str] = Field(default_factory=dict)


CONFIG_MAPS = Kind("ConfigMap", "", "configmaps", ConfigMap)


class ContextRecord(Record[ConfigMap]):
    in_workload = True
    no_cloud = "no --aws-* option was given"

    @property
    def spec(self) -> ClusterSpec:
        try:
            # Whoever can write a ConfigMap there must not be able to aim us at anything else.
            return ClusterSpec(cloud=ClusterSpec.model_validate_json(self.obj.data.get("spec", "{}")).cloud)
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, ClusterSpec, 'spec')}") from None


def open_record(target: Target, api: Api, aws: AwsSpec | None) -> ContextRecord:
    return ContextRecord(target, api, *read_or_draft(api, aws))


def stored(api: Api) -> ContextRecord | None:
    """For a run that came by another record, and does not know the context's name."""
    obj = api.get(CONFIG_MAPS, NAME, NAMESPACE)
    return ContextRecord(Target("context", "NAME"), api, obj) if obj else None


def read_or_draft(api: Api, aws: AwsSpec | None) -> tuple[ConfigMap, Object | None]:
    """With a draft comes what it is drafted for."""
    if obj := api.get(CONFIG_MAPS, NAME, NAMESPACE):
        return obj, None
    spec = ClusterSpec(cloud=CloudSpec(aws=aws) if aws else None)
    draft = {
        "metadata": {"namespace": NAMESPACE, "name": NAME},
        "data": {"spec": spec.model_dump_json(by_alias=True, exclude_defaults=True)},
        "servedAs": CONFIG_MAPS,
    }
    return ConfigMap.model_validate(draft), identity(api)
