"""Reads ManagedClusters from a file, as users really save it. Nothing is applied unless all of it is valid."""

from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from kube_teardown.errors import BadInputError
from kube_teardown.kube.documents import Reader
from kube_teardown.spec import ClusterSpec, Name, Strict
from kube_teardown.targets import control_plane, signs
from kube_teardown.validation import explain, field_name

MOST_BYTES = 1024 * 1024

_SET_BY_THE_SERVER = {
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    # Their UIDs are another object's or another cluster's: the garbage collector would delete the record.
    "ownerReferences",
    # A ManagedCluster has none, and kubectl ignores one too.
    "namespace",
}


def _cleaned(metadata: object) -> object:
    if not isinstance(metadata, dict):
        return metadata
    return {key: value for key, value in metadata.items() if key not in _SET_BY_THE_SERVER and value is not None}


class _Metadata(Strict):
    name: Name
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _signs_are_spelt_right(self) -> Self:
        for key in {*self.labels, *self.annotations} - {signs.PROTECT}:
            if signs.meant_by(key) == signs.PROTECT:
                raise ValueError(f"{key} would protect nothing: did you mean {signs.PROTECT}?")
        if mistake := signs.unclear_choice(self.annotations, self.labels):
            raise ValueError(mistake)
        return self


class _Spec(ClusterSpec):
    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not self.kubeconfig_secret_ref and not (self.host or self.service):
            raise ValueError("kubeconfigSecretRef is missing")
        return self


class Manifest(Strict):
    api_version: Literal["kube-teardown.dev/v1alpha1"]
    kind: Literal["ManagedCluster"]
    metadata: Annotated[_Metadata, BeforeValidator(_cleaned)]
    spec: _Spec
    status: Any = Field(None, exclude=True)


def read(stream: BinaryIO, origin: str) -> list[Manifest]:
    reader = Reader(origin, MOST_BYTES)
    nodes = reader.parse(reader.read(stream))
    for node in nodes:
        _refuse_repeated_keys(node, origin)
    documents = [reader.build(node, yaml.constructor.SafeConstructor) for node in nodes]
    manifests: dict[str, Manifest] = {}
    for number, document in enumerate(_objects(documents), start=1):
        manifest = _validated(document, f"{origin}, object {number}")
        if manifests.setdefault(manifest.metadata.name, manifest) != manifest:
            raise BadInputError(f"{origin} has two different ManagedClusters named {manifest.metadata.name}")
    if not manifests:
        raise BadInputError(f"{origin} holds no ManagedCluster")
    return list(manifests.values())


def _refuse_repeated_keys(node: yaml.Node, origin: str) -> None:
    """The last would win in silence. Most often, the `---` between two objects is missing."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, origin)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if (name := str(key.value)) in seen:
                line = key.start_mark.line + 1
                raise BadInputError(f"{origin}, line {line}: {field_name(name)} is given twice; is a `---` missing?")
            seen.add(name)
            _refuse_repeated_keys(value, origin)


def _objects(documents: list[Any]) -> Iterator[Any]:
    for document in documents:
        if isinstance(document, dict) and document.get("kind") in ("List", "ManagedClusterList"):
            items = document.get("items") or []
            yield from _objects(items if isinstance(items, list) else [items])
        elif isinstance(document, list):
            yield from _objects(document)
        elif document is not None:
            yield document


def _validated(document: Any, where: str) -> Manifest:
    if isinstance(document, dict) and (kind := document.get("kind")) not in (None, "ManagedCluster"):
        raise BadInputError(f"{where} has the kind {field_name(kind)!r}; `register` takes only 'ManagedCluster'")
    try:
        manifest = Manifest.model_validate(document, by_alias=True, by_name=False)
    except ValidationError as error:
        raise BadInputError(f"{where}: {explain(error, Manifest)}") from None
    for system in control_plane.named_in(manifest.spec):
        system.check_spec(manifest.spec, manifest.metadata.name, where)
    return manifest
