"""Kubermatic's Cluster as a record.

Its controller may be alive, and takes no notice of foreign finalizers. So we add none, hold it off with
`spec.pause` until `cloud` is done, and note the steps that we have finished in an annotation.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from kube_teardown.clouds import kubermatic
from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import SECRET_NAMES
from kube_teardown.kube.errors import redacting
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.lazy import asked_once
from kube_teardown.spec import AwsSpec, CloudSpec, ClusterSpec, KubeconfigRef, MachinesSpec, SecretRef
from kube_teardown.tables import order
from kube_teardown.tables.clouds import CLOUDS
from kube_teardown.targets import formats, notes
from kube_teardown.targets.notes import Notes
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target
from kube_teardown.validation import explain

PAUSED = notes.PREFIX + "paused"
FINISHED = notes.FINISHED_STEPS
REGION = "kubermatic.io/aws-region"

FINALIZERS = {
    "load-balancers": "cleanup-in-cluster-lb",
    "volumes": "cleanup-in-cluster-pv",
    "image-registry": "cleanup-image-registry-configs",
    "credentials-requests": "cleanup-credentials-requests",
    "nodes": "delete-nodes",
    "credentials": "cleanup-credentials-secrets",
}
OPT_IN = ("load-balancers", "volumes")
_NEEDS_MARKS = formats.needing(notes.CLUSTER_MARKS)
"""Says that the teardown began with its cloud, so that no later run goes on without."""


class _Provider(Model):
    """Its other fields are for a cloud's own translation, and may hold keys."""

    model_config = ConfigDict(extra="allow")

    credentials_reference: Reference | None = None
    vpc_id: str = Field("", alias="vpcID")
    vpc_id_2020: str = Field("", alias="vpcId")
    assume_role_arn: str = Field("", alias="assumeRoleARN")
    external_id: str = Field("", alias="assumeRoleExternalID")
    access_key_id: str = Field("", alias="accessKeyID")
    access_key_id_2020: str = Field("", alias="accessKeyId")
    secret_access_key: str = ""

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        return ()

    @property
    def entry(self) -> kubermatic.Entry:
        return self.model_extra or {}


class _Spec(Model):
    pause: bool = False
    cloud: dict[str, _Provider | str | None] = Field(default_factory=dict)


class _Status(Model):
    namespace_name: str = ""


class KubermaticCluster(Object):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)


CLUSTERS = Kind("Cluster", "kubermatic.k8c.io", "clusters", KubermaticCluster)
CLUSTERS_2020 = Kind("Cluster", "kubermatic.k8s.io", "clusters", KubermaticCluster)
KINDS = (CLUSTERS, CLUSTERS_2020)


class KubermaticRecord(StoredRecord[KubermaticCluster]):
    takes_control_plane = True
    needs_opt_in = True

    def __init__(self, target: Target, api: Api, obj: KubermaticCluster):
        super().__init__(target, api, obj)
        self.prefix = "kubermatic.k8c.io/" if obj.type is CLUSTERS else "kubermatic.io/"
        provider, settings = self.provider
        self._translation = kubermatic.translation(provider)
        has_keys = settings.secret_access_key or settings.external_id or self._inline_keys
        self.holds_keys = bool(has_keys or not settings.credentials_reference)
        self._translated, self.no_cloud = self._translate()

    def _translate(self) -> tuple[CloudSpec | None, str]:
        """The cloud if it is another than AWS, or why none is asked. Nothing here may stop what used to work."""
        provider, settings = self.provider
        if not self._translation:
            lack = f"has no annotation {REGION}" if provider == "aws" else f"is on none of {', '.join(CLOUDS)}"
            return None, f"the Cluster {lack}"
        was_asked = notes.EXTENSIONS.read(self.annotations).issuperset(_NEEDS_MARKS[notes.EXTENSIONS])
        groups = "".join(f", and Kubermatic deletes all in the resource group {each}" for each in self.doomed_groups)
        install = f"pip install 'kube-teardown[{provider}]'"
        if self._is_under_way and not was_asked:  # What would prove a resource ours may have gone unnoted.
            return None, f"this teardown was begun by an earlier release, or before {install}{groups}"
        if not (was_asked or self._translation.is_installed):
            return None, f"the extra for {provider} is not installed ({install}){groups}"
        try:
            return CloudSpec.model_validate({provider: self._translation.settings(settings.entry)}), ""
        except ValidationError as error:
            return None, f"the Cluster does not say where it is ({explain(error, CloudSpec)})"

    @property
    def _is_under_way(self) -> bool:
        is_noted = PAUSED in self.annotations or FINISHED.key in self.annotations or notes.STEPS.key in self.annotations
        return self.obj.terminating and is_noted

    @property
    def _inline_keys(self) -> dict[str, str]:
        entry = self.provider[1].entry
        return {key: str(entry[key]) for key in self._translation.keys if entry.get(key)} if self._translation else {}

    @property
    def doomed_groups(self) -> frozenset[str]:
        if not self._translation:
            return frozenset()
        return self._translation.doomed_groups(self.provider[1].entry, self.obj.finalizers)

    @property
    def provider(self) -> tuple[str, _Provider]:
        named = ((name, entry) for name, entry in self.obj.spec.cloud.items() if isinstance(entry, _Provider))
        return next(named, ("", _Provider()))

    @property
    def spec(self) -> ClusterSpec:
        name, (provider, settings) = self.obj.name, self.provider
        region = self.obj.annotations.get(REGION) if provider == "aws" else None
        try:
            aws = region and AwsSpec(
                region=region,
                cluster_name=name,
                vpc_id=settings.vpc_id or settings.vpc_id_2020 or None,
                role_arn=settings.assume_role_arn or None,
            )
            return ClusterSpec(
                kubeconfig_secret_ref=KubeconfigRef(
                    namespace=self.obj.status.namespace_name or f"cluster-{name}", name="admin-kubeconfig"
                ),
                machines=MachinesSpec(type="kubermatic"),
                cloud=CloudSpec(aws=aws) if aws else self._translated,
                credentials_secret_ref=self._own_secret,
                delete_credentials=True,
            )
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, AwsSpec)}") from None

    @property
    def _own_secret(self) -> SecretRef | None:
        """The one that Kubermatic made for this cluster. `credentialsReference` may name a shared one."""
        provider = self.provider[0].replace("vmwareclouddirector", "vmware-cloud-director")
        name = f"credential-{provider}-{self.obj.name}"
        return SecretRef(namespace="kubermatic", name=name) if provider else None

    @property
    def _used_secret(self) -> SecretRef | None:
        ref = self.provider[1].credentials_reference
        if ref and ref.name:
            return SecretRef.model_construct(namespace=ref.namespace or "kubermatic", name=ref.name)
        return self._own_secret

    def secrets(self) -> set[str]:
        return {str(ref) for ref in (self._own_secret, self._used_secret) if ref}

    def cloud_credentials(self) -> dict[str, str] | None:
        settings, ref = self.provider[1], self._used_secret
        if self._translation:
            inline = self._inline_keys
            is_whole = len(inline) == len(self._translation.keys)
            return inline if is_whole or not ref else self._read_credentials(ref) | inline
        if settings.secret_access_key:
            key_id = settings.access_key_id or settings.access_key_id_2020
            keys = {"accessKeyId": key_id, "secretAccessKey": settings.secret_access_key}
        else:
            keys = self._read_credentials(ref) if ref else {}
        external_id = settings.external_id or keys.get("assumeRoleExternalID")
        return keys | ({"externalId": external_id} if external_id else {})

    def finalizer(self, step: str) -> str | None:
        return self.prefix + FINALIZERS[step] if step in FINALIZERS else None

    def _tracks(self, step: str) -> bool:
        if step in FINALIZERS or step in ("cloud", "control-plane"):
            return True
        # A cluster that never came up has nothing to look into. Once the step is past, the report names it.
        return step in order.needing_workload() and not self._came_up and not self._is_past(step)

    def _is_open(self, step: str) -> bool:
        if self.finalizer(step) in self.obj.finalizers:
            return step not in self._held
        if step in FINISHED.read(self.obj.annotations):
            return False
        if step in OPT_IN and self.obj.terminating:
            return super().keeps(step)  # It has no finalizer, but must still make safe what it keeps.
        return step == "cloud" or (step in OPT_IN and self._came_up)

    @property
    def _held(self) -> list[str]:
        """A finished step whose finalizer stays for `cloud`, because the record would go with it."""
        finished = FINISHED.read(self.obj.annotations)
        return [step for step in finished if self.obj.terminating and self.obj.finalizers == (self.finalizer(step),)]

    def keeps(self, step: str) -> bool:
        return super().keeps(step) or step in self._not_opted_in

    @property
    def _not_opted_in(self) -> list[str]:
        """The steps whose finalizers the record was deleted without. Whoever did that chose to keep their resources."""
        finished = FINISHED.read(self.obj.annotations)
        return [step for step in OPT_IN if self.obj.terminating and step not in finished and not self.is_pending(step)]

    @asked_once
    def _came_up(self) -> bool:
        ref = self.spec.kubeconfig_secret_ref
        assert ref
        return self.is_pending("nodes") or self.api.get(SECRET_NAMES, ref.name, ref.namespace) is not None

    def guard(self) -> None:
        super().guard()
        if self.obj.spec.pause and PAUSED not in self.obj.annotations:
            raise RefusedError(f"{self.obj} was paused by someone else (spec.pause); lift that to go on")

    def begin(self, new: Notes) -> None:
        with self._redacting():
            super().begin(new)

    def _edit(self, change: Callable[[], Body]) -> None:
        with self._redacting():
            super()._edit(change)

    def _redacting(self) -> AbstractContextManager[None]:
        """Redacts a server's errors where credentials stand in the spec itself, since an error may quote that."""
        return redacting(str(self.obj)) if self.holds_keys else nullcontext()

    def _beginning(self, new: Notes) -> Body:
        self.guard()
        kept = {*new.get(notes.KEPT_STEPS, ()), *filter(self.keeps, OPT_IN)}
        skipped = [step for step in OPT_IN if not self.is_pending(step)]
        new = {**new, notes.KEPT_STEPS: kept, FINISHED: skipped}
        annotations = self._first_annotations(notes.merged([new, _NEEDS_MARKS]) if self._translated else new)
        # No finalizer for what is kept: were the pause lifted by hand, Kubermatic would act on it.
        finalizers = self._with_finalizers(step for step in OPT_IN if step not in {*kept, *skipped})
        if not self.is_pending("cloud"):
            return {"metadata": {"annotations": annotations}}
        metadata = {"annotations": annotations | {PAUSED: "true"}, "finalizers": finalizers}
        return {"metadata": metadata, "spec": {"pause": True}}

    def finish(self, step: str) -> None:
        def finished() -> Body:
            annotations = self._annotations({FINISHED: [step]})
            rest = self._without_finalizers([step, *self._held])
            if not rest and step != "cloud" and self.spec.cloud and self.is_pending("cloud"):
                rest = list(self.obj.finalizers)
            patch: Body = {"metadata": {"annotations": annotations, "finalizers": rest}}
            return self._unpaused(patch) if step == "cloud" else patch

        self._edit(finished)

    def release(self) -> None:
        """Hands the cluster back. Kubermatic finishes a deletion that has begun, but for what was to be kept."""

        def released() -> Body:
            ours = PAUSED in self.obj.annotations
            unwanted = [step for step in OPT_IN if self.keeps(step) or (ours and not self.obj.terminating)]
            metadata = {"annotations": {notes.PLAN.key: None}, "finalizers": self._without_finalizers(unwanted)}
            return self._unpaused({"metadata": metadata})

        self._edit(released)

    def _unpaused(self, patch: Body) -> Body:
        if PAUSED in self.obj.annotations:
            patch["metadata"]["annotations"][PAUSED] = None
            patch["spec"] = {"pause": False}
        return patch
