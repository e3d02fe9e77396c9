"""What an operator's file declares, and what it says of each of its objects."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field

from kube_teardown.kube.deployments import Container
from kube_teardown.kube.objects import Kind, Object


class Custom(Object):
    """An object of any schema. Its spec may hold secrets: show only a field that is known to be none."""

    spec: Any = Field(None, repr=False)
    status: Any = Field(None, repr=False)


def field(obj: Object, path: str) -> Any:
    """The value at a path such as `spec.owner.name`, or None."""
    top, *rest = path.split(".")
    value = getattr(obj, top, None)
    for key in rest:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(obj: Object, *paths: str) -> str:
    """The first of these fields that holds some text."""
    return next((value for path in paths if isinstance(value := field(obj, path), str) and value), "")


class Key(NamedTuple):
    """How one object names another."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj.type.group, obj.type.name, obj.namespace, obj.name)


class Obstacle(NamedTuple):
    """A pause or a protection. Only the user may lift it."""

    cause: str
    on: Object
    lifting: tuple[str, ...]
    """kubectl's verb, and the arguments that follow the object."""
    is_protection: bool = False


@dataclass(slots=True)
class External:
    """An object that stands for something outside the cluster."""

    obj: Object
    operator: "Operator"
    id: str = ""
    """The outside thing's own name."""
    _: KW_ONLY
    retained: str = ""
    """Why its operator would leave the outside thing, if the object were deleted."""
    spared: str = ""
    """Why the object is never deleted."""
    chosen: str = ""
    """How the user keeps it, other than by a sign on an object."""
    obstacle: Obstacle | None = None
    doubt: str = ""
    """For `not_checked` if it is deleted."""
    is_cluster: bool = False
    is_wrapper: bool = False
    """It makes the objects that it owns, and deletes them with itself. So it goes first."""
    is_balancing: bool = False
    """It is part of a load balancer's set-up, so it stays if all of those do."""
    parent: Key | None = None
    """A wrapper that it names without an owner reference."""
    part_kinds: tuple[tuple[str, str], ...] = ()
    """The group and name of each kind of which a wrapper says that it has made one."""
    needed_by: tuple[Key, ...] = ()
    """What cannot be kept without it."""
    held_by: str = ""
    """What forbids its deletion for now, and goes by itself."""
    is_binding: bool = False
    """`id` is a load balancer's target group, which is the user's own and outlasts it."""
    empties_group: bool = False
    """Deleting it takes every target out of that group, whoever put them there."""


@dataclass(frozen=True)
class Surroundings:
    namespaces: Mapping[str, Object]
    kinds: Collection[Kind[Any]]
    """The served kinds of this operator."""
    containers: Callable[[str], Sequence[Container]]
    """The containers of the Deployments that have this flag. Empty if those cannot be read."""

    def of_namespace(self, obj: Object, annotation: str) -> str | None:
        namespace = self.namespaces.get(obj.namespace)
        return namespace.annotations.get(annotation) if namespace else None


class Operator:
    """A subclass needs `name`, `resources` and `describe`."""

    name: ClassVar[str]
    resources: ClassVar[str]
    """A pattern for `plural.group`."""
    model: ClassVar[type[Object]] = Custom
    """With plain `Object`, only metadata is read."""
    deletes: ClassVar[bool] = True
    """False where its objects are only ever named."""
    leaving: ClassVar[str] = ""
    """The annotation, as `key=value`, that makes it leave the outside thing."""
    admitted: ClassVar[str] = ""
    """In CEL: the new objects that the fence lets through."""

    @property
    def is_essential(self) -> bool:
        """Whether nothing may be deleted while one of its kinds cannot be read."""
        return self.deletes

    def claims(self, kind: Kind[Any], categories: Collection[str]) -> bool:
        return re.fullmatch(self.resources, kind.resource) is not None

    def is_fenced(self, kind: Kind[Any]) -> bool:
        """False for a kind that it reads only to understand the others."""
        return self.deletes

    def matters(self, obj: Object) -> bool:
        """Whether to hold on to a listed object."""
        return True

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        """None for an object that owns nothing."""
        raise NotImplementedError

    def describe_all(self, objects: Sequence[Object], around: Surroundings) -> list[External]:
        """Override it where one object bears on another."""
        return [external for obj in objects if (external := self.describe(obj, around))]


NO_FINALIZER = "it lacks its operator's finalizer, so deleting it would remove nothing"
ADOPTED = "its operator adopted it, and did not make it"
CONTAINER = "it may hold what others made"
NODE_POOL = "it is a pool of some cluster's nodes, perhaps of this one's"
