"""Crossplane. A claim makes a composite, and that makes managed resources, each of which owns one outside thing."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from kube_teardown.controllers import Controller
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators import specs
from kube_teardown.operators.operator import (
    ADOPTED,
    CONTAINER,
    NO_FINALIZER,
    NODE_POOL,
    External,
    Key,
    Obstacle,
    Operator,
    Surroundings,
    field,
    text,
)

MANAGED = "finalizer.managedresource.crossplane.io"
WRAPPING = ("composite.apiextensions.crossplane.io", "finalizer.apiextensions.crossplane.io")
PAUSED = "crossplane.io/paused"
CREATE = "crossplane.io/external-create-"

_USAGES = re.compile(r"(cluster)?usages\.(protection|apiextensions)\.crossplane\.io")
_CLUSTERS = re.compile(r"Cluster\.(eks|container|gke|lke|k8s|kubernetes)\..*|(Kubernetes|Managed|AKS|GKE)Cluster\..*")
_SPARED = {
    r"ResourceGroup\..*azure.*|Account\.organizations\..*": CONTAINER,
    r"(Project|Folder|ProjectService)\.cloudplatform\..*": CONTAINER,
    r"(NodeGroup|FargateProfile)\.eks\..*|\w*NodePool\..*": NODE_POOL,
    r".*\.(kubernetes|helm)\.(m\.)?crossplane\.io": "it deletes Kubernetes objects, and would not spare kept ones",
}


class Crossplane(Operator):
    name = "Crossplane"

    def claims(self, kind: Kind[Any], categories: Collection[str]) -> bool:
        return not {"managed", "composite", "claim"}.isdisjoint(categories) or _is_usage(kind)

    def is_fenced(self, kind: Kind[Any]) -> bool:
        return not _is_usage(kind)

    def describe_all(self, objects: Sequence[Object], around: Surroundings) -> list[External]:
        found = {Key.of(each.obj): each for each in super().describe_all(objects, around)}
        for claim in [key for key, each in found.items() if key.namespace and each.is_wrapper]:
            if composite := found.get(
                _named(found[claim].obj, "spec.resourceRef", "spec.resourceRef")._replace(namespace="")
            ):
                composite.parent = claim
        for usage in (obj for obj in objects if _is_usage(obj.type)):
            key = _named(usage, "spec.of", "spec.of.resourceRef")
            if used := found.get(key) or found.get(key._replace(namespace="")):
                _obey(usage, used, around)
        return list(found.values())

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        if not set(WRAPPING).isdisjoint(obj.finalizers):
            refs = field(obj, "spec.resourceRefs") or field(obj, "spec.crossplane.resourceRefs") or ()
            kinds = tuple((each.get("apiVersion", "").rpartition("/")[0], each.get("kind", "")) for each in refs)
            return External(obj, self, is_wrapper=True, obstacle=_pause(obj), part_kinds=kinds)
        was_made = CREATE + "succeeded" in obj.annotations and not obj.terminating
        if not (MANAGED in obj.finalizers or was_made):
            return None
        kind = f"{obj.type.name}.{obj.type.group}"
        spared = next((reason for pattern, reason in _SPARED.items() if re.fullmatch(pattern, kind)), "")
        retained = _retained(obj) if MANAGED in obj.finalizers else NO_FINALIZER
        return External(
            obj,
            self,
            obj.annotations.get("crossplane.io/external-name", ""),
            retained=retained,
            spared="" if retained else spared or (ADOPTED if _was_adopted(obj) else ""),
            obstacle=None if retained else _pause(obj) or specs.protection(obj),
            is_cluster=_CLUSTERS.fullmatch(kind) is not None,
        )


def _is_usage(kind: Kind[Any]) -> bool:
    return _USAGES.fullmatch(kind.resource) is not None


def _named(obj: Object, typed: str, named: str) -> Key:
    group = text(obj, f"{typed}.apiVersion").rpartition("/")[0]
    namespace = text(obj, f"{named}.namespace") or obj.namespace
    return Key(group, text(obj, f"{typed}.kind"), namespace, text(obj, f"{named}.name"))


def _obey(usage: Object, used: External, around: Surroundings) -> None:
    """A Usage by another of Crossplane's objects only orders the two, and goes with that one. Any other protects."""
    user = _named(usage, "spec.by", "spec.by.resourceRef")
    if usage.terminating or any((kind.group, kind.name) == user[:2] for kind in around.kinds):
        used.needed_by += (user, user._replace(namespace=""))
        used.held_by = str(usage)
    else:
        used.obstacle = Obstacle(f"{usage} protects it from deletion", usage, ("delete",))


def _retained(obj: Object) -> str:
    """An explicit `Delete` among the management policies wins over `Orphan`."""
    policies = field(obj, "spec.managementPolicies")
    policies = policies if isinstance(policies, list) else ["*"]
    if "Delete" in policies or not policies:
        return ""
    if "*" not in policies:
        return "its managementPolicies do not allow Delete"
    return "its deletionPolicy is Orphan" if field(obj, "spec.deletionPolicy") == "Orphan" else ""


def _pause(obj: Object) -> Obstacle | None:
    if obj.annotations.get(PAUSED) == "true":
        return Obstacle(f"it is paused by {PAUSED}", obj, ("annotate", f"{PAUSED}-"))
    if field(obj, "spec.managementPolicies") == []:
        lifting = ("patch", "--type=merge", "-p", '{"spec":{"managementPolicies":["*"]}}')
        return Obstacle("it is paused by its empty managementPolicies", obj, lifting)
    return None


def _was_adopted(obj: Object) -> bool:
    """Whether a provider has seen the outside thing and never set out to create it."""
    conditions = field(obj, "status.conditions") or ()
    is_seen = any(isinstance(each, dict) and each.get("type") == "Synced" for each in conditions)
    return is_seen and not any(key.startswith(CREATE) for key in obj.annotations)


OPERATOR = Crossplane()
CONTROLLERS = (
    Controller(re.escape(MANAGED), "its Crossplane provider", "what it owns outside the cluster", r"provider-"),
    Controller("|".join(map(re.escape, WRAPPING)), "Crossplane", "what it is composed of", r"crossplane"),
)
