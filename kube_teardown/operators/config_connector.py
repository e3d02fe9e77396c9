"""Google Cloud's Config Connector."""

from collections.abc import Sequence
from typing import Any

from kube_teardown.controllers import Controller
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators import specs
from kube_teardown.operators.operator import (
    CONTAINER,
    NO_FINALIZER,
    NODE_POOL,
    External,
    Obstacle,
    Operator,
    Surroundings,
    text,
)

PREFIX = "cnrm.cloud.google.com/"
POLICY = PREFIX + "deletion-policy"
_SETTINGS = "core.cnrm.cloud.google.com"
_SPARED = {
    "projects.resourcemanager": CONTAINER,
    "folders.resourcemanager": CONTAINER,
    "services.serviceusage": "switching a service off harms all that uses it in the project",
    "iampolicies.iam": "deleting it removes every binding of its resource, others' too",
    "containernodepools.container": NODE_POOL,
}


class ConfigConnector(Operator):
    name = "Config Connector"
    resources = r".*\.cnrm\.cloud\.google\.com"
    leaving = f"{POLICY}=abandon"

    def is_fenced(self, kind: Kind[Any]) -> bool:
        return kind.group != _SETTINGS

    def describe_all(self, objects: Sequence[Object], around: Surroundings) -> list[External]:
        found = super().describe_all(objects, around)
        modes = {o.namespace: o for o in objects if o.type.group == _SETTINGS and text(o, "spec.actuationMode")}
        for external in (each for each in found if not each.retained):
            settings = modes.get(external.obj.namespace) or modes.get("")
            if settings and text(settings, "spec.actuationMode") == "Paused":
                lifting = ("patch", "--type=merge", "-p", '{"spec":{"actuationMode":"Reconciling"}}')
                external.obstacle = Obstacle(f"{settings} pauses its operator", settings, lifting)
        return found

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        link = text(obj, "status.selfLink", "status.externalRef")
        is_held = PREFIX + "finalizer" in obj.finalizers
        if not is_held and (obj.terminating or not link):
            return None
        external = External(obj, self, link or text(obj, "spec.resourceID") or obj.name)
        external.is_cluster = obj.type.name == "ContainerCluster"
        if not is_held:
            external.retained = NO_FINALIZER
        elif obj.annotations.get(POLICY) == "abandon":
            external.retained = f"its annotation {POLICY} is abandon"
        else:
            external.spared = _SPARED.get(obj.type.resource.removesuffix(".cnrm.cloud.google.com"), "")
            external.obstacle = specs.protection(obj)
        return external


OPERATOR = ConfigConnector()
CONTROLLERS = (
    Controller(
        r"cnrm\.cloud\.google\.com/(finalizer|deletion-defender)",
        "Config Connector",
        "its resource in Google Cloud",
        r"cnrm-(controller-manager|deletiondefender)",
    ),
)
