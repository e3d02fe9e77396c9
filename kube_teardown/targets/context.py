"""The record of a cluster that has no management cluster: a ConfigMap inside it."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import Field, ValidationError

from kube_teardown.errors import BadInputError, LostError, RefusedError
from kube_teardown.kube import kubeconfig, places
from kube_teardown.kube.access import Need, in_either_place
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import AbsentError, ApiError, ConflictError, ForbiddenError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.options import NO_CLOUD, Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.targets import fence, formats, lookup, notes
from kube_teardown.targets.cluster import identity
from kube_teardown.targets.own_record import OwnRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import Names, TargetType, connect
from kube_teardown.validation import explain

NAME = "kube-teardown"


class ConfigMap(Object):
    data: dict[str, str] = Field(default_factory=dict)


CONFIG_MAPS = Kind("ConfigMap", "", "configmaps", ConfigMap)


class ContextRecord(OwnRecord[ConfigMap]):
    in_workload = True
    no_cloud = NO_CLOUD
    is_hosted = False
    """Whether its target is a cluster of a cloud's own service."""
    _trusted = ""
    """The UID of the record that this run made, or that has passed `_refuse_if_planted`."""

    def guard(self) -> None:
        """The steps that are done checked only for what the first target would delete, so that one must finish."""
        super().guard()
        self._refuse_if_planted()
        if formats.was_begun(self.annotations) and bool(notes.HOSTED_MARK.read(self.annotations)) != self.is_hosted:
            first = "context/NAME" if self.is_hosted else "eks/REGION/NAME"
            raise RefusedError(
                f"this cluster's teardown was begun as {first}; finish it that way, "
                f"or abandon it with `teardown release {self.target}`"
            )

    def _refuse_if_planted(self) -> None:
        """A record says what to delete, and on an ordinary cluster a tenant may be able to create our namespace."""
        if self.obj.namespace != places.OWN or self.obj.uid == self._trusted:
            return
        with suppress(ForbiddenError):  # Without these rights, nothing is deleted either.
            if not fence.vouches_for(self.api, self.obj) and _may_write_system(self.api):
                raise RefusedError(
                    f"{self.obj} is not obeyed: you may write {places.SYSTEM}, where a record belongs, and no fence "
                    "shows that a teardown made this one. Finish with the credentials that began it. Or note its "
                    f"choices to keep, and remove it with `teardown release {self.target}`"
                ).because("forbidden")
        self._trusted = self.obj.uid

    def needs(self) -> Iterator[Need]:
        for need in super().needs():
            yield need if self.obj.uid else in_either_place(need)

    def refresh(self) -> None:
        with self._lock:
            if self.obj.uid or self.gone:
                super().refresh()
            else:
                self._accept(next(_stored(self.api), None))

    def _store(self, body: Body) -> ConfigMap:
        def create(namespace: str) -> ConfigMap:
            metadata = body["metadata"] | {"namespace": namespace}
            return self.api.create(CONFIG_MAPS, body | {"metadata": metadata})

        created = places.write(self.api, create)
        self._trusted = created.uid
        return created

    def __str__(self) -> str:
        return str(self.obj)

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


def stored(api: Api) -> Iterator[ContextRecord]:
    """The cluster's records, for a run that came by another record and does not know the context's name."""
    return (ContextRecord(Target("context", "NAME"), api, obj) for obj in _stored(api))


def _stored(api: Api) -> Iterator[ConfigMap]:
    """There are two only if an older release has made one in `kube-system`, unaware of the other. That one leads."""
    if obj := api.get(CONFIG_MAPS, NAME, places.SYSTEM):
        yield obj
    if places.is_own_in_use(api):  # A list, since workload-rbac.yaml allows that in every namespace.
        yield from api.list(CONFIG_MAPS, places.OWN, fields=f"metadata.name={NAME}")


def _may_write_system(api: Api) -> bool:
    def create(namespace: str) -> None:
        with suppress(ConflictError):
            api.create(CONFIG_MAPS, {"metadata": {"namespace": namespace, "name": NAME}}, dry_run=True)

    try:
        places.in_system(api, create)
    except ApiError as error:
        if not places.is_closed(api, error):
            raise
        return False
    return True


def read_or_draft(api: Api, cloud: CloudSpec | None) -> tuple[ConfigMap, Object | None]:
    """The stored ConfigMap, or else a draft of one and the object that the draft stands for."""
    if obj := next(_stored(api), None):
        return obj, None
    spec = ClusterSpec(cloud=cloud)
    draft = {
        "metadata": {"namespace": places.SYSTEM, "name": NAME},
        "data": {"spec": spec.model_dump_json(by_alias=True, exclude_defaults=True)},
        "servedAs": CONFIG_MAPS,
    }
    return ConfigMap.model_validate(draft), identity(api)
