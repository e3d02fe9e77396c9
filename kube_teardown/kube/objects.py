"""The base models of Kubernetes objects, and `Kind`, which says where the API serves them."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from kube_teardown.report import title


class Model(BaseModel):
    """Holds only the fields that we declare. The rest, secrets among it, is dropped as it is read."""

    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True, defer_build=True)


class Reference(Model):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    api_group: str = ""

    @property
    def group(self) -> str:
        return self.api_group or self.api_version.rpartition("/")[0]


class OwnerReference(Reference):
    """An owner reference with all its fields, so that a list of them can be written back."""

    controller: bool | None = None
    block_owner_deletion: bool | None = None


class Condition(Model):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict, repr=False)
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Model):
    metadata: Metadata
    served_as: Any = Field(None, exclude=True, repr=False)
    """Set by the Api that read it. A plain field, since pydantic's private attributes are slow."""

    def __str__(self) -> str:
        return title(self.type.name, self.namespace, self.name)

    @property
    def type(self) -> "Kind[Any]":
        kind: Kind[Any] = self.served_as
        return kind

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.annotations

    @property
    def finalizers(self) -> tuple[str, ...]:
        return self.metadata.finalizers

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None


T = TypeVar("T", bound=Object)

_in_memory: WeakValueDictionary[str, Any] = WeakValueDictionary()


def single_copy(obj: T) -> T:
    """An equal object that is in memory already, or this one. A run holds several lists of a kind at once."""
    held: T | None = _in_memory.get(obj.uid)
    if held is not None and held.served_as is obj.served_as and held == obj:
        return held
    _in_memory[obj.uid] = obj
    return obj


@dataclass(frozen=True)
class Kind(Generic[T]):
    name: str
    group: str
    plural: str
    model: type[T]
    """With plain `Object`, the server is asked for metadata only."""
    versions: tuple[str, ...] = field(default=("v1",))
    """The versions that we prefer, best first. Failing these, any that is served will do."""
    bulky: bool = False
    """Listed in smaller pages, since parsing a page takes ten times its size in memory."""
    aggregated: bool = False
    """Known to come from a server of its own, which may not know dry runs."""

    @property
    def metadata_only(self) -> "Kind[Object]":
        kind: Kind[Any] = self
        return replace(kind, model=Object)

    @property
    def resource(self) -> str:
        """The resource's name as kubectl takes it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural
